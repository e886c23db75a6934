//! The pinned sets of NVIDIA's Python packages that `fatscope setup` installs.

use crate::model::{Version, text};

pub(crate) const LICENCE: &str =
    "NVIDIA's CUDA Toolkit End User License Agreement, https://docs.nvidia.com/cuda/eula/";

#[derive(Debug)]
pub(crate) struct PinnedRelease {
    /// The version of nvJitLink, which also names the release.
    pub version: Version,
    pub packages: &'static [&'static str],
    pub download_mb: u64,
    pub installed_mb: u64,
}

/// The releases, newest first. CUDA 12 has no nvdisasm package, so its releases use CUDA 13's. They
/// also use the last CCCL for CUDA 12, because older CUB does not compile under NVRTC.
pub(crate) const RELEASES: [PinnedRelease; 5] = [
    PinnedRelease {
        version: Version::new(13, 5),
        packages: &[
            "nvidia-nvjitlink==13.5.79",
            "nvidia-cuda-nvrtc==13.4.92",
            "nvidia-cuda-nvcc==13.4.92",
            "nvidia-nvvm==13.4.92",
            "nvidia-cuda-crt==13.4.92",
            "nvidia-cuda-runtime==13.4.92",
            "nvidia-cuda-cccl==13.3.4.3.1",
            "nvidia-cuda-nvdisasm==13.4.92",
            "nvidia-cuda-cuobjdump==13.4.92",
            "nvidia-nvfatbin==13.4.92",
        ],
        download_mb: 234,
        installed_mb: 612,
    },
    PinnedRelease {
        version: Version::new(13, 0),
        packages: &[
            "nvidia-nvjitlink==13.0.88",
            "nvidia-cuda-nvrtc==13.0.88",
            "nvidia-cuda-nvcc==13.0.88",
            "nvidia-nvvm==13.0.88",
            "nvidia-cuda-crt==13.0.88",
            "nvidia-cuda-runtime==13.0.96",
            "nvidia-cuda-cccl==13.0.85",
            "nvidia-cuda-nvdisasm==13.4.92",
            "nvidia-nvfatbin==13.0.85",
        ],
        download_mb: 242,
        installed_mb: 615,
    },
    PinnedRelease {
        version: Version::new(12, 9),
        packages: &[
            "nvidia-nvjitlink-cu12==12.9.86",
            "nvidia-cuda-nvrtc-cu12==12.9.86",
            "nvidia-cuda-nvcc-cu12==12.9.86",
            "nvidia-cuda-runtime-cu12==12.9.79",
            "nvidia-cuda-cccl-cu12==12.9.27",
            "nvidia-cuda-nvdisasm==13.4.92",
            "nvidia-nvfatbin-cu12==12.9.82",
        ],
        download_mb: 183,
        installed_mb: 455,
    },
    PinnedRelease {
        version: Version::new(12, 4),
        packages: &[
            "nvidia-nvjitlink-cu12==12.4.127",
            "nvidia-cuda-nvrtc-cu12==12.4.127",
            "nvidia-cuda-nvcc-cu12==12.4.131",
            "nvidia-cuda-runtime-cu12==12.4.127",
            "nvidia-cuda-cccl-cu12==12.9.27",
            "nvidia-cuda-nvdisasm==13.4.92",
            "nvidia-nvfatbin-cu12==12.4.127",
        ],
        download_mb: 78,
        installed_mb: 206,
    },
    PinnedRelease {
        version: Version::new(12, 1),
        packages: &[
            "nvidia-nvjitlink-cu12==12.1.105",
            "nvidia-cuda-nvrtc-cu12==12.1.105",
            "nvidia-cuda-nvcc-cu12==12.1.105",
            "nvidia-cuda-runtime-cu12==12.1.105",
            "nvidia-cuda-cccl-cu12==12.9.27",
            "nvidia-cuda-nvdisasm==13.4.92",
        ],
        download_mb: 72,
        installed_mb: 187,
    },
];

/// tileiras and tileirdisasm, which `setup --tile` adds to the release of this version. tileiras
/// runs that release's NVVM and ptxas, and cannot add line information unless their versions match.
pub(crate) const TILE_TOOLS: PinnedRelease = PinnedRelease {
    version: Version::new(13, 5),
    packages: &["nvidia-cuda-tileiras==13.4.92"],
    download_mb: 41,
    installed_mb: 107,
};

#[derive(Debug, thiserror::Error)]
#[error("setup cannot install CUDA {0}; choose from {choices}",
    choices = text::list(RELEASES.iter().map(|release| release.version), RELEASES.len()))]
pub(crate) struct UnknownRelease(String);

/// Returns true if `setup` can install this version of nvJitLink (if `is_linker`) or of NVRTC.
pub(crate) fn can_install_tool(version: Version, is_linker: bool) -> bool {
    let wanted = format!("=={version}.");
    let is_nvrtc = |pin: &&str| pin.contains("nvrtc") && pin.contains(&wanted);
    let mut releases = RELEASES.iter().filter(|release| release.version == version);
    releases.any(|release| is_linker || release.packages.iter().any(is_nvrtc))
}

/// Returns the newest release that matches `wanted`, or the newest of all for `None`.
pub(crate) fn release(wanted: Option<&str>) -> Result<&'static PinnedRelease, UnknownRelease> {
    let is_wanted =
        |release: &&PinnedRelease| wanted.is_none_or(|name| release.version.is_named_by(name));
    let found = RELEASES.iter().find(is_wanted);
    found.ok_or_else(|| UnknownRelease(wanted.unwrap_or_default().to_owned()))
}
