package framework

import (
	"os"
	"sync"

	"github.com/qsim-project/qsim/framework/internal/host"
)

var sharedHost = sync.OnceValue(func() *host.Host {
	self, _ := os.Executable()
	return &host.Host{Self: self}
})

// WithSharedHost spares a run that needs only built-in plugins from describing and hashing them again.
func WithSharedHost(o Options) Options {
	if o.PluginDirs == nil {
		o.host = sharedHost()
	}
	return o
}
