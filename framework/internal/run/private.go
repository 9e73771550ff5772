package run

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
)

// A report is made to be passed on, and a path tells who its author is. So it names a file by its name alone.

var (
	pathStart   = regexp.MustCompile(`(^|[\s"'=(\[,:])/[^/\s]+/`)
	pathFolders = regexp.MustCompile(`^([^/\s"']+/)*`)
)

// withoutFolders takes the folders off each absolute path in a text. The file system says what is one,
// since a formula may have slashes too, and a folder's name may have spaces.
func withoutFolders(text string) string {
	var out strings.Builder
	for at := pathStart.FindStringSubmatchIndex(text); at != nil; at = pathStart.FindStringSubmatchIndex(text) {
		out.WriteString(text[:at[3]])
		text = text[at[3]:]
		if end := existingFolders(text); end > 1 {
			text = text[end+len(pathFolders.FindString(text[end:])):] // the last may be gone, or be patterns
		} else {
			out.WriteString(text[:at[1]-at[3]-1])
			text = text[at[1]-at[3]-1:]
		}
	}
	return out.String() + text
}

// existingFolders returns the length of the longest start of a text that is a folder, with its last slash.
func existingFolders(text string) (end int) {
	for {
		next := strings.IndexByte(text[end:], '/')
		if _, err := os.Stat(text[:end+next+1]); next < 0 || err != nil {
			return end
		}
		end += next + 1
	}
}

// bareCommand takes the folders off the files that some arguments name, also as KEY=FILE.
func bareCommand(arguments []string) (bare []string) {
	for _, argument := range arguments {
		_, value, _ := strings.Cut(argument, "=")
		for _, path := range append([]string{argument}, strings.FieldsFunc(value, func(r rune) bool { return r == '"' || r == '\'' })...) {
			_, err := os.Stat(path)
			if found, _ := filepath.Glob(path); err == nil || found != nil {
				argument = strings.Replace(argument, path, filepath.Base(path), 1)
			}
		}
		bare = append(bare, withoutFolders(argument))
	}
	return bare
}

// dropFolders applies withoutFolders to every text that a pointer leads to.
func dropFolders(pointer any) { dropFoldersIn(reflect.ValueOf(pointer)) }

func dropFoldersIn(v reflect.Value) {
	edited := func(v reflect.Value) reflect.Value { // what a map or an interface holds can only be replaced
		own := reflect.New(v.Type()).Elem()
		own.Set(v)
		dropFoldersIn(own)
		return own
	}
	switch v.Kind() {
	case reflect.String:
		if strings.Contains(v.String(), "/") {
			v.SetString(withoutFolders(v.String()))
		}
	case reflect.Pointer:
		dropFoldersIn(v.Elem())
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(edited(v.Elem()))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				dropFoldersIn(value)
			}
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Float64; i++ {
			dropFoldersIn(v.Index(i))
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			v.SetMapIndex(key, edited(v.MapIndex(key)))
		}
	}
}
