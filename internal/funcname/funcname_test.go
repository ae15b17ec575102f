package funcname_test

import (
	"net/url"
	"testing"

	"github.com/bobbin/bobbin/internal/funcname"
)

func TestNamesLeaveOutTheImportPath(t *testing.T) {
	for want, got := range map[string]string{
		"url.Parse":         funcname.Of(url.Parse),
		"url.(*URL).String": funcname.Of(new(url.URL).String),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
