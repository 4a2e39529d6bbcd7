package main

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// startMPS starts a private MPS daemon, and returns the variables that lead to it.
func (b *bench) startMPS() (env []string, stop func() error, err error) {
	dir, err := os.MkdirTemp(b.scratch, "mps")
	if err != nil {
		return nil, nil, err
	}
	env = []string{"CUDA_MPS_PIPE_DIRECTORY=" + dir, "CUDA_MPS_LOG_DIRECTORY=" + dir}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	stop = sync.OnceValue(func() error {
		_, err := command{words: []string{"nvidia-cuda-mps-control"}, env: env, stdin: "quit\n"}.run()
		signal.Stop(signals)
		close(signals)
		return err
	})
	_, err = command{words: []string{"nvidia-cuda-mps-control", "-d"}, env: env}.run()
	go func() { // the daemon would outlive an interrupted benchmark
		if _, interrupted := <-signals; interrupted {
			_ = stop()
			os.Exit(1)
		}
	}()
	return env, stop, err
}
