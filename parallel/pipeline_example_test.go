package parallel_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// lines is a Source of the lines of r. Where a read can block, as on a socket,
// it should also close r when the context ends.
func lines(r io.Reader) parallel.Source[string] {
	return func(context.Context) iter.Seq2[string, error] {
		return func(yield func(string, error) bool) {
			scanner := bufio.NewScanner(r)
			for scanner.Scan() {
				if !yield(scanner.Text(), nil) {
					return
				}
			}
			if err := scanner.Err(); err != nil {
				yield("", err)
			}
		}
	}
}

// Read lines, parse them on every core, and write them in batches, four at a time.
func ExamplePipe() {
	insert := func(_ context.Context, rows []int) (string, error) {
		return fmt.Sprint("wrote ", rows), nil
	}

	input := lines(strings.NewReader("1\n2\n3\n4\n5\n6\n7\n"))
	numbers := parallel.Pipe(nil, input, parse)
	batches := parallel.Batch(numbers, 3, time.Minute)
	receipts := parallel.Pipe(nil, batches, insert, bobbin.Limit(4))

	for receipt, err := range receipts(context.Background()) {
		if err != nil { // from any stage, or from the reader
			fmt.Println("failed:", err)
			return
		}
		fmt.Println(receipt)
	}
	// Output:
	// wrote [1 2 3]
	// wrote [4 5 6]
	// wrote [7]
}

// An error keeps its place, so it ends the batch before it.
func ExampleBatch() {
	input := lines(strings.NewReader("1\n2\n3\nfour\n5\n"))
	numbers := parallel.Pipe(nil, input, parse, bobbin.KeepGoing())
	for batch, err := range parallel.Batch(numbers, 2, time.Minute)(context.Background()) {
		fmt.Println(batch, err)
	}
	// Output:
	// [1 2] <nil>
	// [3] <nil>
	// [] strconv.Atoi: parsing "four": invalid syntax
	// [5] <nil>
}

func ExampleUnordered() {
	hareSeen := make(chan struct{})
	race := func(_ context.Context, name string) (string, error) {
		if name == "tortoise" {
			<-hareSeen
		}
		return name, nil
	}
	names := strings.FieldsSeq("tortoise hare")
	for name, err := range parallel.Stream(context.Background(), nil, names, race, parallel.Unordered(), bobbin.Limit(2)) {
		fmt.Println(name, err)
		if name == "hare" {
			close(hareSeen)
		}
	}
	// Output:
	// hare <nil>
	// tortoise <nil>
}
