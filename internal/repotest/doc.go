// Package repotest has tests of the repository as a whole: what programs link,
// and that the manual's code and links are real.
package repotest
