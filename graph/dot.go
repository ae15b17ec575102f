package graph

// Writing a graph for Graphviz. See graph.go for the lock order.

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/display"
)

// dotEscaper keeps a name literal. Graphviz reads backslash escapes and HTML
// entities in a label.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)

// WriteDOT writes the graph in the language of Graphviz, with its keys in order of
// name and an arrow from each to those that it asked for. Keys that failed are red,
// and those with no up-to-date result are dashed.
func (g *Graph) WriteDOT(w io.Writer) error {
	type vertex struct {
		node        *node
		name, style string
		deps        []*node
	}
	var vertices []vertex
	g.mu.Lock()
	for n := range g.nodes {
		v := vertex{node: n}
		if n.last != nil && n.last.failure != nil {
			v.style += ", color=red"
		}
		if n.current.Load() == nil {
			v.style += ", style=dashed"
		}
		for _, e := range n.deps {
			v.deps = append(v.deps, e.to)
		}
		vertices = append(vertices, v)
	}
	g.mu.Unlock()

	for i := range vertices {
		n := vertices[i].node
		vertices[i].name = n.typed.name(n)
	}
	slices.SortFunc(vertices, func(a, b vertex) int { return cmp.Compare(a.name, b.name) })

	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "digraph {")
	ids := make(map[*node]int, len(vertices)) // names need not be unique
	for id, v := range vertices {
		ids[v.node] = id
		fmt.Fprintf(out, "\t%d [label=\"%s\"%s];\n", id, dotEscaper.Replace(display.Text(v.name)), v.style)
	}
	for from, v := range vertices {
		for _, dep := range v.deps {
			if to, ok := ids[dep]; ok {
				fmt.Fprintf(out, "\t%d -> %d;\n", from, to)
			}
		}
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}
