package host

import (
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// killOnHangup has the kernel kill a process group once a pipe's writer is gone. That reaches a
// plugin that is stopped, or stuck where it cannot watch the pipe itself.
func killOnHangup(reader *os.File, group int) {
	unix.FcntlInt(reader.Fd(), unix.F_SETOWN, -group)
	unix.FcntlInt(reader.Fd(), unix.F_SETSIG, int(unix.SIGKILL))
	unix.FcntlInt(reader.Fd(), unix.F_SETFL, unix.O_ASYNC)
}

// asBatch runs start on a thread whose children are batch work to the scheduler, and whose timers
// may be a quarter of a millisecond late. A plugin's helper threads then seldom interrupt its
// arithmetic. Neither setting changes a priority, and a refusal costs only speed.
func asBatch(start func()) {
	var done sync.WaitGroup
	done.Go(func() {
		runtime.LockOSThread() // for good, so that the thread is not used again
		if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			attr.Policy = unix.SCHED_BATCH
			unix.SchedSetAttr(0, attr, 0)
		}
		unix.Prctl(unix.PR_SET_TIMERSLACK, 250_000, 0, 0, 0)
		start()
	})
	done.Wait()
}

func memoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("qsim", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "qsim"), nil
}
