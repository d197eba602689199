//! Kernels, queues and parallel loops on the SPEs.
