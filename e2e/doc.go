// Package e2e tests the built vtdiag command from outside, against real
// processes whose right diagnosis is known.
//
// Set VTDIAG_GOROOTS to a colon-separated list of GOROOTs to cover other Go
// versions, and VTDIAG_NO_SKIP=1 to turn every skip into a failure.
package e2e
