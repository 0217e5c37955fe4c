package expr

import (
	"reflect"

	"github.com/itchyny/gojq"
)

// nodes lists the nodes of one type in a syntax tree, each after those below it.
func nodes[T any](query *gojq.Query) (found []*T) {
	var visit func(node reflect.Value)
	visit = func(node reflect.Value) {
		switch node.Kind() {
		case reflect.Struct:
			for i := range node.NumField() {
				visit(node.Field(i))
			}
		case reflect.Slice:
			for i := range node.Len() {
				visit(node.Index(i))
			}
		case reflect.Pointer:
			visit(node.Elem())
			if wanted, ok := reflect.TypeAssert[*T](node); ok && wanted != nil {
				found = append(found, wanted)
			}
		}
	}
	visit(reflect.ValueOf(query))
	return found
}

func callsIn(query *gojq.Query) map[string]bool {
	called := map[string]bool{}
	for _, f := range nodes[gojq.Func](query) {
		called[f.Name] = true
	}
	return called
}

// compiledSize returns about how many bytes a query takes once it is compiled. Many built-in
// functions are written in jq, and are compiled into each expression that calls them.
func compiledSize(query *gojq.Query) int {
	const perByte, perTerm, perFunction = 96, 768, 8192
	functions := callsIn(query)
	delete(functions, "now")
	return perByte*len(query.String()) + perTerm*len(nodes[gojq.Term](query)) + perFunction*len(functions)
}
