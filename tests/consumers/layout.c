// The layout of every struct, on a target of either pointer size. This only has to compile.

#include <rowcl.h>

#define SIZE(type, size) _Static_assert(sizeof(rowcl_##type) == (size), #type)
#define AT(type, field, offset) _Static_assert(offsetof(rowcl_##type, field) == (offset), #field)

enum { POINTERS = 2 * sizeof(void *) };

SIZE(array, POINTERS + 160);
AT(array, buffer, POINTERS / 2);
AT(array, byte_offset, POINTERS);
AT(array, dtype, POINTERS + 8);
AT(array, rank, POINTERS + 12);
AT(array, shape, POINTERS + 16);
AT(array, strides, POINTERS + 80);
AT(array, reserved, POINTERS + 144);

SIZE(device_info, 552);
AT(device_info, vendor, 128);
AT(device_info, platform, 256);
AT(device_info, driver, 384);
AT(device_info, memory_bytes, 512);
AT(device_info, max_allocation_bytes, 520);
AT(device_info, kind, 528);
AT(device_info, compute_units, 532);
AT(device_info, has_f64, 536);
AT(device_info, has_denormals, 540);
AT(device_info, has_rounded_division, 544);

SIZE(context_options, 16);
AT(context_options, device, 4);
AT(context_options, asynchronous, 8);

SIZE(row_options, 32);
AT(row_options, op, 4);
AT(row_options, negative, 8);
AT(row_options, alpha, 16);
AT(row_options, axis, 24);

SIZE(sample_options, 40);
AT(sample_options, seed, 8);
AT(sample_options, stream, 16);
AT(sample_options, start, 24);
AT(sample_options, first_row, 32);

SIZE(span_options, 56);
AT(span_options, op, 4);
AT(span_options, accumulate, 8);
AT(span_options, alpha, 16);
AT(span_options, axis, 24);
AT(span_options, has_axis, 28);
AT(span_options, ddof, 32);
AT(span_options, negative, 36);
AT(span_options, min_count, 40);
AT(span_options, nan, 48);

SIZE(all_spans_options, 56);
AT(all_spans_options, op, 4);
AT(all_spans_options, layout, 8);
AT(all_spans_options, min_width, 16);
AT(all_spans_options, axis, 24);
AT(all_spans_options, has_axis, 28);
AT(all_spans_options, ddof, 32);
AT(all_spans_options, min_count, 40);
AT(all_spans_options, nan, 48);

SIZE(scan_options, 32);
AT(scan_options, op, 4);
AT(scan_options, exclusive, 8);
AT(scan_options, reverse, 12);
AT(scan_options, axis, 16);
AT(scan_options, has_axis, 20);
AT(scan_options, nan, 24);
AT(scan_options, negative, 28);
