// Package chaos holds the tests that run producers and workers as processes
// under a seeded schedule of faults, and then check the outbox's promises
// against what the application recorded. docs/faults.md describes the method.
package chaos
