//! Inputs of any size, made without a compiler.

pub const PTX_HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// A module of kernels with these names, each of `additions` additions.
pub fn ptx(names: impl IntoIterator<Item = String>, additions: usize) -> String {
    let body = "add.u32 %r1, %r1, 3;\n".repeat(additions);
    let kernel = |name| format!(".visible .entry {name}()\n{{\n.reg .b32 %r<2>;\n{body}ret;\n}}\n");
    PTX_HEADER.to_owned() + &names.into_iter().map(kernel).collect::<String>()
}

/// An entry of PTX for sm_80. With `claimed`, it says that it is zstd data of that unpacked size.
pub fn entry(payload: &[u8], claimed: Option<u64>) -> Vec<u8> {
    let stored = payload.len().next_multiple_of(8);
    let mut bytes = vec![0; 64 + stored];
    let mut put = |at: usize, field: &[u8]| bytes[at..at + field.len()].copy_from_slice(field);
    put(0x00, &[1, 0, 1, 1, 64]);
    put(0x18, &[0, 0, 8, 0]);
    put(0x08, &stored.to_le_bytes());
    put(0x1C, &[80]);
    if let Some(size) = claimed {
        put(0x10, &(payload.len() as u32).to_le_bytes());
        put(0x29, &[0x80]);
        put(0x38, &size.to_le_bytes());
    }
    put(0x40, payload);
    bytes
}

pub fn fatbin(entries: &[u8]) -> Vec<u8> {
    let signature = [0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0];
    [&signature, &entries.len().to_le_bytes(), entries].concat()
}

/// With BSD's names, which may be of any length and hold anything.
pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = b"!<arch>\n".to_vec();
    for (name, content) in members {
        let header = format!(
            "#1/{:<45}{:<10}`\n{name}",
            name.len(),
            name.len() + content.len()
        );
        bytes.extend([header.as_bytes(), content].concat());
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    bytes
}
