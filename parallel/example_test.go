package parallel_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// Loops nest on one pool, which bounds them all.
func Example_nested() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Workers: 2})
	if err != nil {
		log.Fatal(err)
	}
	rows := [][]int{{3, 1, 2}, {9, 8, 7}, {5, 6, 4}}
	err = parallel.For(ctx, pool, len(rows), func(ctx context.Context, i int) error {
		return parallel.Sort(ctx, pool, rows[i])
	})
	fmt.Println(rows, err, pool.Close())
	// Output: [[1 2 3] [7 8 9] [4 5 6]] <nil> <nil>
}

func ExampleFor() {
	words := []string{"warp", "weft", "spool"}
	err := parallel.For(context.Background(), nil, len(words), func(_ context.Context, i int) error {
		words[i] = strings.ToUpper(words[i])
		return nil
	})
	fmt.Println(words, err)
	// Output: [WARP WEFT SPOOL] <nil>
}

func ExampleChunks() {
	squares := make([]int, 10_000)
	err := parallel.Chunks(context.Background(), nil, len(squares), func(_ context.Context, lo, hi int) error {
		for i := lo; i < hi; i++ {
			squares[i] = i * i
		}
		return nil
	})
	fmt.Println(squares[9999], err)
	// Output: 99980001 <nil>
}

func parse(_ context.Context, s string) (int, error) { return strconv.Atoi(s) }

func ExampleMap() {
	numbers, err := parallel.Map(context.Background(), nil, []string{"1", "22", "333"}, parse)
	fmt.Println(numbers, err)
	// Output: [1 22 333] <nil>
}

func ExampleMap_keepGoing() {
	numbers, err := parallel.Map(context.Background(), nil, []string{"1", "two", "3"}, parse, bobbin.KeepGoing())
	fmt.Println(numbers, err)
	// Output: [1 0 3] strconv.Atoi: parsing "two": invalid syntax
}

func ExampleStream() {
	fields := strings.FieldsSeq("1 two 3")
	for n, err := range parallel.Stream(context.Background(), nil, fields, parse, bobbin.KeepGoing()) {
		fmt.Println(n, err)
	}
	// Output:
	// 1 <nil>
	// 0 strconv.Atoi: parsing "two": invalid syntax
	// 3 <nil>
}

// An input that blocks watches a context, which the loop cancels before it leaves.
func ExampleStream_channel() {
	requests := make(chan string, 2) // never closed
	requests <- "1"
	requests <- "2"

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	in := func(yield func(string) bool) {
		for {
			select {
			case r := <-requests:
				if !yield(r) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
	for n, err := range parallel.Stream(ctx, nil, in, parse) {
		fmt.Println(n, err)
		if err != nil || n == 2 {
			cancel()
			break
		}
	}
	// Output:
	// 1 <nil>
	// 2 <nil>
}

func ExampleReduce() {
	lines := []string{"over one", "under one", "and back again"}
	words, err := parallel.Reduce(context.Background(), nil, lines,
		func(line string) int { return len(strings.Fields(line)) },
		0, func(a, b int) int { return a + b })
	fmt.Println(words, err)
	// Output: 7 <nil>
}

func ExampleSort() {
	s := []float64{2.5, -1, 0}
	err := parallel.Sort(context.Background(), nil, s)
	fmt.Println(s, err)
	// Output: [-1 0 2.5] <nil>
}

func ExampleSortFunc() {
	s := []string{"shuttle", "weft", "spool", "warp"}
	err := parallel.SortFunc(context.Background(), nil, s, func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	fmt.Println(s, err)
	// Output: [warp weft spool shuttle] <nil>
}
