package profile_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"log"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

func Example() {
	ctx, profiler := profile.Start(context.Background(), profile.Options{})

	// Each scope is a phase.
	err := bobbin.RunScope(ctx, "index", func(ctx context.Context, _ *bobbin.Scope) error {
		pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "cpu", Workers: 4})
		if err != nil {
			return err
		}
		return pool.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
			for size := range 100 {
				g.Go(func(context.Context) error {
					sha256.Sum256(make([]byte, size<<10))
					return nil
				}, bobbin.Name("hash"))
			}
			return nil
		})
	})
	if err != nil {
		log.Fatal(err)
	}

	// p.WriteText(os.Stderr) would print the report. The records are there to use too.
	p := profiler.Stop()
	for _, name := range p.Names {
		fmt.Printf("%d %s tasks on %s\n", name.Tasks, name.Name, p.Pools[name.Pool].Name)
	}

	// A saved profile opens in Perfetto, in the bobbin command, and with Read.
	var file bytes.Buffer
	if err := p.WriteTrace(&file); err != nil {
		log.Fatal(err)
	}
	saved, err := profile.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d spans in phase %s\n", len(saved.Spans), saved.Phases[0].Name)
	// Output:
	// 100 hash tasks on index-cpu
	// 100 spans in phase index
}
