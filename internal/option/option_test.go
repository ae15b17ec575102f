package option_test

import (
	"reflect"
	"testing"

	"github.com/bobbin/bobbin/internal/option"
)

func TestLaterOptionWins(t *testing.T) {
	got := option.ForGroup([]option.Group{option.Limit(1), option.Name("a"), option.KeepGoing{}, nil, option.Limit(2), option.Name("b")})
	if want := (option.Settings{Name: "b", Limit: 2, KeepGoing: true}); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
