package funcname

import "testing"

func TestPackageIsNamedAsItsUsersNameIt(t *testing.T) {
	for symbol, want := range map[string]string{
		"":                                     "",
		"main.main.func1":                      "main.main.func1",
		"example.com/tool/v2.Work":             "tool.Work",
		"example.com/tool/v12.(*T).Work-fm":    "tool.(*T).Work",
		"example.com/tool/v2/parse.File":       "parse.File",
		"example.com/tool/v2_test.TestWork":    "tool_test.TestWork",
		"example.com/tool.js/v2.Work":          "tool.js.Work",
		"example.com/tool.v2.func1":            "tool.v2.func1", // a function named v2
		"example.com/tool/v2beta1.Work":        "v2beta1.Work",
		"example.com/tool/vet.Work":            "vet.Work",
		"k8s.io/api/core/v1.Resource":          "v1.Resource",
		"v2.Work":                              "v2.Work",
		"example%2ecom.Work":                   "example.com.Work",
		"gopkg.in/yaml%2ev3.Marshal":           "yaml.Marshal",
		"gopkg.in/check%2ev1_test.Test":        "check_test.Test",
		"github.com/nats-io/nats%2ego.Connect": "nats.go.Connect",
		"example.com/tool/v2.Map[...].func1":   "tool.Map[...].func1",
		"example.com/tool/v2.Map[net/url.URL]": "tool.Map[net/url.URL]",
		"main.(*List[go/ast.Node]).Push":       "main.(*List[go/ast.Node]).Push",
	} {
		if got := shorten(symbol); got != want {
			t.Errorf("%q: got %q, want %q", symbol, got, want)
		}
	}
}
