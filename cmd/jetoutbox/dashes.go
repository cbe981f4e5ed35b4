package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// checkDashes refuses a long flag with one dash, as package flag takes them. It
// would be read as a short one: -name=mail as -n ame=mail, which matches nothing.
func checkDashes(root *cobra.Command, args []string) (*cobra.Command, error) {
	cmd, _, _ := root.Find(args) // running it reports an unknown command
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		text, dashed := strings.CutPrefix(args[i], "-")
		if !dashed {
			continue
		}
		name, _, _ := strings.Cut(text, "=")
		if cmd.Flag(name) != nil {
			return cmd, fmt.Errorf("write -%s with two dashes: --%[1]s", name)
		}
		flag := cmd.Flag(strings.TrimPrefix(text, "-"))
		if len(text) == 1 {
			flag = cmp.Or(cmd.Flags().ShorthandLookup(text), root.PersistentFlags().ShorthandLookup(text))
		}
		if flag != nil && flag.NoOptDefVal == "" {
			i++ // its value may look like anything
		}
	}
	return cmd, nil
}
