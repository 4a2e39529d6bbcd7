// Command capi is the core of libhwdetect.so, and is built with
// -buildmode=c-shared. Programs link the C front in front/, which loads the core
// on first use and shields them from the Go runtime. include/hwdetect.h is the API.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

func main() {}
