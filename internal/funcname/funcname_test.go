package funcname_test

import (
	"math/rand/v2"
	"net/url"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/funcname"
)

func TestNamesLeaveOutTheImportPath(t *testing.T) {
	for want, got := range map[string]string{
		"rand.Uint64":         funcname.Of(rand.Uint64),
		"rand.(*PCG).Uint64":  funcname.Of(new(rand.PCG).Uint64),
		"slices.Reverse[...]": funcname.Of(slices.Reverse[[]url.URL]),
		"url.Parse":           funcname.Of(url.Parse),
		"url.(*URL).String":   funcname.Of(new(url.URL).String),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
