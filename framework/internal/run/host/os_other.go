//go:build !linux

package host

import "os"

// killOnHangup does nothing here: it is up to the plugin to watch its lifeline.
func killOnHangup(*os.File, int) {}

func memoryFile() (*os.File, error) { return namelessFile() }

func asBatch(start func()) { start() }
