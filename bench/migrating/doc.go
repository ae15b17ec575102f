// Package migrating holds no code. Its tests run each peer and bobbin through
// the same steps, to keep docs/migrating.md true.
package migrating
