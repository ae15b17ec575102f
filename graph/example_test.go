package graph_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
)

func Example() {
	ctx := context.Background()
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Spares: bobbin.Unlimited})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = pool.Close() }()

	files := map[string]string{
		"book":  "@intro @body",
		"intro": "hello",
		"body":  "big @thing",
		"thing": "world",
	}
	g := graph.New(pool)
	var expand *graph.Query[string, string]
	expand = graph.Define(g, graph.Rule[string, string]{
		Name: "expand",
		Compute: func(ctx context.Context, file string) (text string, err error) {
			words := strings.Fields(files[file])
			for i, word := range words {
				if included, ok := strings.CutPrefix(word, "@"); ok {
					if words[i], err = expand.Get(ctx, included); err != nil {
						return "", err
					}
				}
			}
			return strings.Join(words, " "), nil
		},
		Equal: func(old, new string) bool { return old == new },
	})
	show := func() {
		before := g.Stats().Computed
		if text, err := expand.Get(ctx, "book"); err != nil {
			fmt.Println(err)
		} else {
			fmt.Printf("%s (%d computed)\n", text, g.Stats().Computed-before)
		}
	}

	show()
	for _, edit := range []string{"planet", "  planet  ", "@body"} {
		files["thing"] = edit
		expand.Invalidate("thing")
		show()
	}
	// Output:
	// hello big world (4 computed)
	// hello big planet (3 computed)
	// hello big planet (1 computed)
	// bobbin: cycle of waits: expand(body) -> expand(thing) -> expand(body)
}
