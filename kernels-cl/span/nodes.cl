// Builds the nodes of long spans, with a launch of `build_levels` for each level of the tree. The
// host may not know how many nodes there are, so the grid goes over them in as many rounds as it
// takes.

#include "span/nodes_cpu.cl"
#include "span/nodes_gpu.cl"
