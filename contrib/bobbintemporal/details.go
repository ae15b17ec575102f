package bobbintemporal

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/proto"
)

// maxDepth ends the copying of a value that refers to itself.
const maxDepth = 100

// deepCopy sets to, which is zero, to a copy of from that shares nothing with it. It
// fails on a struct that only its own methods can read safely: one with unexported
// fields, or with a MarshalJSON, which may take a lock.
func deepCopy(to, from reflect.Value, depth int) bool {
	if depth++; depth > maxDepth {
		return false
	}
	switch from.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		if from.IsNil() {
			return true
		}
	}
	switch t := from.Type(); {
	case t == reflect.TypeFor[time.Time](), t == reflect.TypeFor[converter.RawValue]():
		to.Set(from)
		return true
	case t == reflect.TypeFor[[]byte]():
		to.SetBytes(bytes.Clone(from.Bytes()))
		return true
	case t.Kind() == reflect.Pointer && t.Implements(reflect.TypeFor[proto.Message]()) && !embeds(t.Elem()):
		to.Set(reflect.ValueOf(proto.Clone(from.Interface().(proto.Message))))
		return true
	case t.Kind() == reflect.Struct && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return false
	}
	ok := true
	copyOf := func(v reflect.Value) reflect.Value {
		c := reflect.New(v.Type()).Elem()
		ok = ok && deepCopy(c, v, depth)
		return c
	}
	switch from.Kind() {
	case reflect.Pointer:
		to.Set(copyOf(from.Elem()).Addr())
	case reflect.Interface:
		to.Set(copyOf(from.Elem()))
	case reflect.Struct:
		for i := range from.NumField() {
			ok = ok && to.Field(i).CanSet() && deepCopy(to.Field(i), from.Field(i), depth)
		}
	case reflect.Slice:
		to.Set(reflect.MakeSlice(from.Type(), from.Len(), from.Len()))
		fallthrough
	case reflect.Array:
		for i := range from.Len() {
			ok = ok && deepCopy(to.Index(i), from.Index(i), depth)
		}
	case reflect.Map:
		to.Set(reflect.MakeMap(from.Type()))
		for key, value := range from.Seq2() {
			to.SetMapIndex(copyOf(key), copyOf(value))
		}
	default:
		to.Set(from)
	}
	return ok
}

// embeds reports whether t may only have borrowed the methods of a message.
func embeds(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Anonymous })
}
