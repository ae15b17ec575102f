package main

const (
	width, height = 64, 25
	samples       = 16 // along each side of a character
	shades        = " .:-=+*#%@"
)

// drawRow shades each character by how much of it lies in the set.
func drawRow(row int) string {
	line := make([]byte, width)
	for column := range line {
		inside := 0
		for i := range samples * samples {
			x := float64(column) + (float64(i%samples)+0.5)/samples
			y := float64(row) + (float64(i/samples)+0.5)/samples
			if inSet(complex(x/width*2.7-2.1, y/height*2.3-1.15)) {
				inside++
			}
		}
		line[column] = shades[inside*(len(shades)-1)/(samples*samples)]
	}
	return string(line)
}

func inSet(c complex128) bool {
	var z complex128
	for range 2000 {
		if z = z*z + c; real(z)*real(z)+imag(z)*imag(z) > 4 {
			return false
		}
	}
	return true
}
