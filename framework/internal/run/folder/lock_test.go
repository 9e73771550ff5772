package folder

import (
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

func TestAFileSystemWithoutLocksStopsNothing(t *testing.T) {
	for errno, goesOn := range map[syscall.Errno]bool{syscall.ENOSYS: true, syscall.ENOLCK: true, syscall.EOPNOTSUPP: true, syscall.EIO: false} {
		_, err := Folder(t.TempDir()).claim(func(*flock.Flock) (bool, error) { return false, errno })
		if (err == nil) != goesOn {
			t.Errorf("after %v, the claim gives %v", errno, err)
		}
	}
}
