// rowcl: sharing a command queue and buffers with other OpenCL code. Apache-2.0.

#ifndef ROWCL_CL_H
#define ROWCL_CL_H

#ifdef __APPLE__
#include <OpenCL/cl.h>
#else
#include <CL/cl.h>
#endif

#include "rowcl.h"

#ifdef __cplusplus
extern "C" {
#endif

// Makes a context that puts all its work on `queue`, and retains the queue.
// An out-of-order queue is ROWCL_ERROR_UNSUPPORTED. `options->device` must be -1.
rowcl_status rowcl_context_from_cl_queue(cl_command_queue queue,
                                         const rowcl_context_options *options, rowcl_context **ctx);

// The context's queue. It is not retained for the caller. From now on, calls that an automatic
// context runs on the built-in device first wait for this queue. On a context that has only the
// built-in device, this and the next two functions are ROWCL_ERROR_UNSUPPORTED.
rowcl_status rowcl_context_get_cl_queue(const rowcl_context *ctx, cl_command_queue *queue);

// Wraps and retains a buffer or sub-buffer of the queue's OpenCL context. Overlap is judged on the
// parent buffer. A read-only buffer can only be an input, and a write-only one is refused.
rowcl_status rowcl_buffer_from_cl_mem(const rowcl_context *ctx, cl_mem mem, rowcl_buffer **buffer);

// The buffer's memory object, which may be larger than the buffer. It is not retained for the
// caller, and rowcl never uses it for anything else.
rowcl_status rowcl_buffer_get_cl_mem(const rowcl_buffer *buffer, cl_mem *mem);

#ifdef __cplusplus
}
#endif

#endif  // ROWCL_CL_H
