package host

import (
	"os"

	"golang.org/x/sys/unix"
)

// killOnHangup has the kernel kill a process group once a pipe's writer is gone. That reaches a
// plugin that is stopped, or stuck where it cannot watch the pipe itself.
func killOnHangup(reader *os.File, group int) {
	unix.FcntlInt(reader.Fd(), unix.F_SETOWN, -group)
	unix.FcntlInt(reader.Fd(), unix.F_SETSIG, int(unix.SIGKILL))
	unix.FcntlInt(reader.Fd(), unix.F_SETFL, unix.O_ASYNC)
}

func memoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("qsim", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "qsim"), nil
}
