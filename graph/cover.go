package graph

import "slices"

// coverWithCycles returns simple cycles that between them pass through every vertex
// of a graph, or nil if that is not strongly connected.
func coverWithCycles(edges [][]int) (cycles [][]int) {
	reversed := make([][]int, len(edges))
	for from, targets := range edges {
		for _, to := range targets {
			reversed[to] = append(reversed[to], from)
		}
	}
	previous, next := stepsTowardZero(edges), stepsTowardZero(reversed)
	if slices.Contains(previous, -1) || slices.Contains(next, -1) {
		return nil
	}
	covered := make([]bool, len(edges))
	place := make([]int, len(edges)) // in path, from 1
	for v := range edges {
		if covered[v] {
			continue
		}
		// Go from vertex 0 to v, and then head back until the path meets itself.
		path := []int{v}
		for at := v; at != 0; at = previous[at] {
			path = append(path, previous[at])
		}
		slices.Reverse(path)
		for i, at := range path {
			place[at] = i + 1
		}
		at := next[v]
		for ; place[at] == 0; at = next[at] {
			path = append(path, at)
		}
		cycle := slices.Clone(path[place[at]-1:])
		for _, at := range path {
			place[at] = 0
		}
		for _, at := range cycle {
			covered[at] = true
		}
		cycles = append(cycles, cycle)
	}
	return cycles
}

// stepsTowardZero searches breadth first from vertex 0. It returns for each vertex,
// 0 included, the one from which it was reached, or -1.
func stepsTowardZero(edges [][]int) []int {
	from := slices.Repeat([]int{-1}, len(edges))
	for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
		for _, to := range edges[queue[0]] {
			if from[to] < 0 {
				from[to] = queue[0]
				queue = append(queue, to)
			}
		}
	}
	return from
}
