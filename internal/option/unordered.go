package option

// Unordered lets a stream yield its results as they finish. Groups ignore it.
type Unordered struct{}

func (Unordered) groupOption() {}
