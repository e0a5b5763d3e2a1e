//! The `weir` binary.

/// Batches are allocated on one thread and freed on another, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Larger blocks go back to the system as they are freed. Left to linger, they add a fifth to the peak of memory.
const LARGEST_POOLED_KIB: std::ffi::c_long = 4096;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_max_object_size, LARGEST_POOLED_KIB);
    weir::cli::main()
}
