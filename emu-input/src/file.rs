//! Reading files, and writing them whole or not at all.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Layout, Result, error, npy};

/// Large buffers pass through this many bytes at a time. Touching new memory costs more than copying.
const PIECE: usize = 128 << 10;

fn cannot_read(path: &Path, cause: io::Error) -> Error {
    error!("cannot read {}: {cause}", path.display())
}

/// The size of an ordinary file of more than a piece.
pub(crate) fn size_if_large(path: &Path) -> Option<usize> {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    usize::try_from(metadata.len()).ok().filter(|&size| size > PIECE)
}

/// Gives `take` each piece of a file's first `size` bytes, with its offset.
pub(crate) fn read_in_pieces<E: From<Error>>(
    path: &Path,
    size: usize,
    mut take: impl FnMut(usize, &[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let (mut file, mut buffer) =
        (fs::File::open(path).map_err(|cause| cannot_read(path, cause))?, vec![0; PIECE]);
    (0..size).step_by(PIECE).try_for_each(|offset| {
        let piece = &mut buffer[..PIECE.min(size - offset)];
        file.read_exact(piece).map_err(|cause| cannot_read(path, cause))?;
        take(offset, piece)
    })
}

/// The contents of a file or a pipe.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let failed = |cause| cannot_read(path, cause);
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_char_device(&fs::metadata(path).map_err(failed)?.file_type()) {
        return Err(error!("cannot read {}: it is a device, which may never end", path.display()));
    }
    fs::read(path).map_err(failed)
}

/// The contents of a text file: UTF-8, or what its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path)?).0.into_owned())
}

/// A file that will appear under its name only once it is complete.
///
/// Create it before a long run, so that a bad path is found early. Dropping it leaves no trace.
#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    /// The draft and the file that it replaces. Pipes and devices have none, and are written in place.
    draft: Option<(NamedTempFile, PathBuf)>,
}

impl Output {
    /// Checks that `path` can be written.
    pub fn create(path: &Path) -> Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(fs::Metadata::is_dir) {
            return Err(cannot_write(path, io::ErrorKind::IsADirectory.into()));
        }
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Ok(Self { path: path.into(), draft: None });
        }
        // A symbolic link keeps pointing at the file.
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let folder = real.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let draft = tempfile::Builder::new()
            .prefix(".amdemu-")
            .make_in(folder, |draft| fs::File::create_new(draft))
            .map_err(|cause| cannot_write(path, cause))?;
        if let Some(existing) = existing {
            draft
                .as_file()
                .set_permissions(existing.permissions())
                .map_err(|cause| cannot_write(path, cause))?;
        }
        Ok(Self { path: path.into(), draft: Some((draft, real)) })
    }

    /// Writes `parts` one after another, and gives the file its name.
    pub fn finish(self, parts: &[&[u8]]) -> Result<()> {
        self.finish_by(|mut file| parts.iter().try_for_each(|part| file.write_all(part)))
    }

    fn finish_by(self, write_to: impl FnOnce(&fs::File) -> io::Result<()>) -> Result<()> {
        let written = match self.draft {
            Some((draft, real)) => {
                write_to(draft.as_file()).and_then(|()| Ok(draft.persist(real).map(drop)?))
            }
            None => fs::File::create(&self.path).and_then(|file| write_to(&file)),
        };
        written.map_err(|cause| cannot_write(&self.path, cause))
    }

    /// Writes an array: as `.npy` if the name ends so, else as raw bytes. `read` fills a piece from an offset.
    pub fn finish_with_array(
        self,
        layout: &Layout,
        mut read: impl FnMut(usize, &mut [u8]) -> io::Result<()>,
    ) -> Result<()> {
        let header = if npy::is_npy_path(&self.path) { npy::header(layout) } else { Vec::new() };
        let (size, mut buffer) = (layout.bytes(), vec![0; PIECE.min(layout.bytes())]);
        self.finish_by(|mut file| {
            file.write_all(&header)?;
            (0..size).step_by(PIECE).try_for_each(|offset| {
                let piece = &mut buffer[..PIECE.min(size - offset)];
                read(offset, piece)?;
                file.write_all(piece)
            })
        })
    }
}

fn cannot_write(path: &Path, cause: io::Error) -> Error {
    error!("cannot write {}: {cause}", path.display())
}

/// Writes `bytes` to `path`, whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    Output::create(path)?.finish(&[bytes])
}
