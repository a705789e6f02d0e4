// Gathers rows through cgo. First copy librowcl.a and rowcl.h into ./rowcl.
package main

/*
#cgo CFLAGS: -I${SRCDIR}/rowcl
#cgo LDFLAGS: ${SRCDIR}/rowcl/librowcl.a -lpthread -ldl -lm
#include <rowcl.h>
*/
import "C"

import (
	"errors"
	"fmt"
	"log"
	"runtime"
	"unsafe"
)

type Context struct{ handle *C.rowcl_context }

func NewContext() (Context, error) {
	// There is no context to ask for the message yet, so stay on the thread that holds it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var ctx Context
	if C.rowcl_context_create(nil, &ctx.handle) != C.ROWCL_OK {
		return ctx, errors.New(C.GoString(C.rowcl_last_error()))
	}
	return ctx, nil
}

func (ctx Context) Close() { C.rowcl_context_destroy(ctx.handle) }

func (ctx Context) errorOf(status C.rowcl_status) error {
	if status == C.ROWCL_OK {
		return nil
	}
	var text [512]C.char
	C.rowcl_context_last_error(ctx.handle, &text[0], C.size_t(len(text)))
	return errors.New(C.GoString(&text[0]))
}

// A descriptor holds a Go pointer, which cgo allows only while it is pinned.
func view[T any](pins *runtime.Pinner, data []T, dtype C.uint32_t, columns int) *C.rowcl_array {
	first, width := unsafe.SliceData(data), C.int64_t(columns)
	pins.Pin(first)
	array := C.rowcl_matrix(unsafe.Pointer(first), dtype, C.int64_t(len(data)/columns), width, width)
	return &array
}

func (ctx Context) GatherRows(src []float32, columns int, index []int32) ([]float32, error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	out := make([]float32, len(index)*columns)
	rows := view(&pins, index, C.ROWCL_I32, 1)
	rows.rank = 1
	status := C.rowcl_gather_rows(ctx.handle, view(&pins, src, C.ROWCL_F32, columns), rows,
		view(&pins, out, C.ROWCL_F32, columns), nil)
	return out, ctx.errorOf(status)
}

func main() {
	ctx, err := NewContext()
	if err != nil {
		log.Fatal(err)
	}
	defer ctx.Close()
	matrix := []float32{1, 2, 3, 4, 5, 6}
	rows, err := ctx.GatherRows(matrix, 2, []int32{2, 0})
	fmt.Println(rows, err)
	_, err = ctx.GatherRows(matrix, 2, []int32{0, 3})
	fmt.Println(err)
}
