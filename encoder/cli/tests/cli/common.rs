//! A scratch folder to run programs in, and small clips cut from the sample.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

pub const BINARY: &str = env!("CARGO_BIN_EXE_hevc-me");
/// 20 frames of 416x240, with a cut at frame 12.
pub const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/city_416x240_25.yuv");
/// Flags that keep an encode quick, whatever devices the machine has.
pub const QUICK: &str = "--preset ultrafast --backend cpu --threads 2";
/// The bytes of a frame of a [`clip`].
pub const FRAME: usize = 64 * 48 * 3 / 2;

/// A window of one frame of the sample, at an even position.
pub fn window(frame: usize, (x, y): (usize, usize), (width, height): (usize, usize)) -> Vec<u8> {
    static FRAMES: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| std::fs::read(SAMPLE).unwrap());
    let mut samples = Vec::new();
    for (offset, shift) in [(0, 0), (416 * 240, 1), (416 * 300, 1)] {
        let rows = FRAMES[frame * 416 * 360 + offset..].chunks(416 >> shift).skip(y >> shift).take(height >> shift);
        rows.for_each(|row| samples.extend(&row[x >> shift..][..width >> shift]));
    }
    samples
}

/// Goes from 0 up to `last` and back, for ever.
pub fn to_and_fro(step: usize, last: usize) -> usize {
    last - (step % (2 * last)).abs_diff(last)
}

/// Frames of 64x48 that pan over the sample's first scene.
pub fn clip(frames: usize) -> Vec<Vec<u8>> {
    (0..frames).map(|index| window(to_and_fro(index, 11), (2 * to_and_fro(index, 170), 100), (64, 48))).collect()
}

/// A Y4M stream with these header tags.
pub fn y4m(tags: &str, frames: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = format!("YUV4MPEG2 {tags}\n").into_bytes();
    frames.iter().for_each(|frame| bytes.extend([b"FRAME\n", frame.as_slice()].concat()));
    bytes
}

/// A [`clip`] as Y4M at 25 frames a second.
pub fn y4m_clip(frames: usize) -> Vec<u8> {
    y4m("W64 H48 F25:1", &clip(frames))
}

/// A program that has ended.
pub struct Run {
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Run {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            status: output.status.code(),
            stdout: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// Asserts the exit status, and that stderr holds `message`.
    #[track_caller]
    pub fn exits(self, status: i32, message: &str) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        assert!(self.stderr.contains(message), "{message:?} is not in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0, "")
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.stdout).unwrap()
    }
}

/// A temporary folder, which is the working directory of what runs in it. Arguments are split at spaces.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder that holds a [`clip`] as `in.y4m`.
    pub fn with_clip(frames: usize) -> Self {
        let scratch = Self::new();
        scratch.write("in.y4m", y4m_clip(frames));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The names in a folder, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        // As on a server, whatever the machine that the tests run on.
        command.env_remove("XDG_RUNTIME_DIR");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs `hevc-me`.
    pub fn run(&self, arguments: &str) -> Run {
        run(&mut self.command(BINARY, arguments), &[])
    }

    /// A [`QUICK`] `hevc-me encode`, not yet started.
    pub fn encoder(&self, arguments: &str) -> Command {
        self.command(BINARY, &format!("encode {QUICK} {arguments}"))
    }

    pub fn encode(&self, arguments: &str) -> Run {
        self.encode_piped(arguments, &[])
    }

    pub fn encode_piped(&self, arguments: &str, stdin: &[u8]) -> Run {
        run(&mut self.encoder(arguments), stdin)
    }

    /// Runs a judge, which must succeed and find nothing to complain of.
    #[track_caller]
    pub fn tool(&self, program: &str, arguments: &str) -> Run {
        let done = run(&mut self.command(program, arguments), &[]).succeeds();
        assert_eq!(done.stderr, "", "{program} {arguments}");
        done
    }

    /// The raw frames that ffmpeg decodes, with any picture hashes checked.
    #[track_caller]
    pub fn decode(&self, name: &str) -> Vec<u8> {
        self.tool("ffmpeg", &format!("-v error -err_detect crccheck -i {name} -fps_mode passthrough -f rawvideo -"))
            .stdout
    }

    /// What ffprobe says of the `stream`, of its `packets` or of its `frames`.
    #[track_caller]
    pub fn probe(&self, name: &str, section: &str) -> serde_json::Value {
        let show = if section == "stream" { "-count_frames -show_streams".into() } else { format!("-show_{section}") };
        let mut report = self.tool("ffprobe", &format!("-v error -of json {show} {name}")).json();
        if section == "stream" { report["streams"][0].take() } else { report[section].take() }
    }

    /// What MediaInfo says of the video track.
    pub fn media_info(&self, name: &str) -> serde_json::Value {
        self.tool("mediainfo", &format!("--Output=JSON {name}")).json()["media"]["track"][1].take()
    }
}

/// Runs a command to its end, with `stdin` piped in.
pub fn run(command: &mut Command, stdin: &[u8]) -> Run {
    let mut child =
        command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs the judges"));
    let mut pipe = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // The program may stop reading early.
        scope.spawn(move || drop(pipe.write_all(stdin)));
        Run::of(child)
    })
}

/// Asserts each field of a report, given as `name=value` words.
#[track_caller]
pub fn assert_fields(report: &serde_json::Value, fields: &str) {
    for (name, expected) in fields.split_whitespace().map(|field| field.split_once('=').unwrap()) {
        assert_eq!(report[name].to_string().trim_matches('"'), expected, "{name} in {report}");
    }
}

/// Reads up to and including `text`.
pub fn wait_for_stderr(child: &mut Child, text: &str) {
    let (mut seen, mut byte) = (Vec::new(), [0]);
    while !seen.ends_with(text.as_bytes()) {
        child.stderr.as_mut().unwrap().read_exact(&mut byte).unwrap();
        seen.extend(byte);
    }
}

pub fn signal(scratch: &Scratch, child: &Child, name: &str) -> Run {
    run(scratch.command("sh", "-c").arg(format!("kill -{name} {}", child.id())), &[])
}
