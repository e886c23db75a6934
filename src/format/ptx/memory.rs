//! Bounds the memory that the kernels of a PTX module declare, without compiling it.

use super::declarations::{declared_bytes, symbols};

/// No kernel of the module declares more bytes than this, even if it calls every function.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct DeclaredMemory {
    pub local: u64,
    pub shared: u64,
    pub constant: u64,
}

impl DeclaredMemory {
    pub fn of(text: &str) -> Self {
        let mut kernels = Vec::new();
        let mut between_kernels = Vec::new();
        let mut end = 0;
        for kernel in symbols(text).functions.iter().filter(|it| it.kernel) {
            between_kernels.push(&text[end..kernel.extent.start]);
            // A parameter's `.ptr .shared` is no declaration, so only the body counts.
            let whole = &text[kernel.extent.clone()];
            kernels.push(whole.split_once('{').map_or(whole, |(_, body)| body));
            end = kernel.extent.end;
        }
        between_kernels.push(&text[end..]);
        let bound = |directive| {
            let size = |part: &&str| declared_bytes(part, directive);
            let largest = kernels.iter().map(size).max().unwrap_or(0);
            let common = between_kernels.iter().map(size);
            common.fold(largest, u64::saturating_add)
        };
        Self {
            local: bound(".local"),
            shared: bound(".shared"),
            constant: bound(".const"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_the_largest_kernel_and_all_that_it_can_reach() {
        let module = ".const .u32 table[4] = {1, 2, 3, 4};
            .shared .f32 common[8];
            .func f() { .local .align 8 .b8 depot[100]; ret; }
            .entry a(.param .u64 .ptr .shared p) { .shared.b8 s[1000]; ld.shared.u32 r, [s]; }
            // .local .b8 hidden[9];
            .entry b() { .local .b8 x[20], y[3]; .shared .b8 s[10]; st.local.u8 [x], 1; }";
        let expected = DeclaredMemory {
            local: 123,
            shared: 1032,
            constant: 16,
        };
        assert_eq!(DeclaredMemory::of(module), expected);
    }
}
