package repotest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// filesEnding returns the repository's files with a suffix, by path.
func filesEnding(t *testing.T, suffix string) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case strings.HasSuffix(path, suffix):
			data, err := os.ReadFile(path)
			files[path] = string(data)
			return err
		}
		return nil
	}))
	require.NotEmpty(t, files)
	return files
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

// Each block must stand in a Go file, where the compiler checks it.
func TestCodeInTheManualIsCompiled(t *testing.T) {
	var compiled strings.Builder
	comments := regexp.MustCompile(`(?m)^[ \t]*//.*$`) // code in a doc comment is not compiled
	for _, source := range filesEnding(t, ".go") {
		compiled.WriteString(squeeze(comments.ReplaceAllString(source, "")) + "\n")
	}
	blocks := 0
	for path, text := range filesEnding(t, ".md") {
		for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1) {
			blocks++
			assert.True(t, strings.Contains(compiled.String(), squeeze(comments.ReplaceAllString(match[1], ""))), "%s has code that no Go file has:\n%s", path, match[1])
		}
	}
	assert.Positive(t, blocks)
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	pages := filesEnding(t, ".md")
	notInAnchor := regexp.MustCompile(`[^\w\- ]`)
	for path, text := range pages {
		text = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, "x")
		for _, match := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, "in %s", path)
			if match[2] != "" {
				var anchors []string
				for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(pages[target], -1) {
					anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
				}
				assert.Contains(t, anchors, match[2], "in %s", path)
			}
		}
	}
}
