package plugin

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// awaitPipe sleeps until it can take a byte from a pipe, or until the pipe's other end is closed.
//
// A plain read will not do. If a thread enters a system call just as the garbage collector stops all
// threads, Go 1.26 may keep the whole process waiting for that call to return, for up to a minute.
// The host would take that for a hang. So no call here lasts long.
func awaitPipe(fd int) {
	const napMilliseconds = 250
	pipe := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if ready, _ := unix.Poll(pipe, napMilliseconds); ready > 0 {
			syscall.Read(fd, []byte{0})
			return
		}
	}
}
