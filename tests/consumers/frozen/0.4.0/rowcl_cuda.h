// rowcl: sharing a stream and memory with other CUDA code. It needs no CUDA header. Apache-2.0.

#ifndef ROWCL_CUDA_H
#define ROWCL_CUDA_H

#include "rowcl.h"

#ifdef __cplusplus
extern "C" {
#endif

// The type of both cudaStream_t and CUstream.
typedef struct CUstream_st *rowcl_cuda_stream;

// Makes a context that puts all its work on `stream`, which is of the primary context of the card
// with CUDA's number `card`. It may be a default stream, and must outlive the context and its
// handles. A call on buffers alone waits only for its check of the data, and if the context is
// asynchronous, not even for that. `options->device` must be -1.
//
// While the stream captures a graph, a call on buffers alone goes into it. One that needs the host
// is ROWCL_ERROR_UNSUPPORTED. The context and its handles must outlive the graph. Bad data in a
// replay stops the kernel, as a failed assertion does; on an asynchronous context it is kept for
// the next sync.
rowcl_status rowcl_context_from_cuda_stream(int32_t card, rowcl_cuda_stream stream,
                                            const rowcl_context_options *options,
                                            rowcl_context **ctx);

// Has calls take their scratch memory from the program's allocator, in place of cuMemAllocAsync.
// `allocate` gives memory on a multiple of 16 bytes, for work that follows on `stream`, or NULL if
// there is no room. `deallocate` gets it back before the call ends, while that work may still be in
// the stream. Both run on the calling thread, and must not call rowcl. If both are NULL, the
// driver's allocator serves again.
rowcl_status rowcl_context_set_cuda_allocator(
    const rowcl_context *ctx,
    void *(*allocate)(void *user, int64_t size_bytes, rowcl_cuda_stream stream),
    void (*deallocate)(void *user, void *pointer, int64_t size_bytes, rowcl_cuda_stream stream),
    void *user);

// The context's card and stream. From now on, calls that an automatic context runs on the built-in
// device first wait for this stream. If its default device is no card, this is
// ROWCL_ERROR_UNSUPPORTED.
rowcl_status rowcl_context_get_cuda_stream(const rowcl_context *ctx, int32_t *card,
                                           rowcl_cuda_stream *stream);

// Wraps memory of the context's card; an automatic context takes any card's. The caller keeps it,
// and frees it only after the work on it is done. Overlap is judged by address.
rowcl_status rowcl_buffer_from_cuda_pointer(const rowcl_context *ctx, const void *pointer,
                                            int64_t size_bytes, rowcl_buffer **buffer);

// The buffer's address on its card. rowcl never uses that memory for anything else.
rowcl_status rowcl_buffer_get_cuda_pointer(const rowcl_buffer *buffer, void **pointer);

#ifdef __cplusplus
}
#endif

#endif  // ROWCL_CUDA_H
