//! The reports that one or more sessions contribute to.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::check::Log;
use crate::output_file::OutputFile;
use crate::profile::{Profile, Recorder, report};
use crate::progress::Progress;
use crate::timing::{Audience, HeadStart};
use crate::trace::{Trace, Track};
use crate::{Error, Format, SimulatorArgs, lock};

pub(crate) struct Outputs {
    profile: Option<Arc<Mutex<Profile>>>,
    /// Held while they are written, so that a second thread does not exit before they are complete.
    files: Mutex<Vec<(Format, OutputFile)>>,
    trace: Option<Arc<Trace>>,
    progress: Option<Arc<Progress>>,
    systems: Mutex<u32>,
    pub(crate) findings: Arc<Log>,
    findings_file: Mutex<Option<OutputFile>>,
    seed: Option<u64>,
    /// The process whose files they are.
    process: u32,
}

impl Outputs {
    /// With `profiled`, there is a profile even if no file is to hold it.
    pub(crate) fn new(args: &SimulatorArgs, profiled: bool) -> Result<Outputs, Error> {
        let tools = &args.tools;
        let mut names = Vec::new();
        let mut create = |name: &Path| {
            let apart =
                |file: OutputFile, other: &PathBuf| file.apart_from(other, "it is named for two reports");
            let file = names.iter().try_fold(OutputFile::create(name)?, apart);
            names.push(name.into());
            file
        };
        let files = tools.profile_files().map(|(format, path)| Ok((format, create(path)?)));
        let files = files.collect::<Result<Vec<_>, Error>>()?;
        let profile = (profiled || !files.is_empty()).then(Arc::default);
        let trace_limit = u64::from(tools.trace_limit) << 20;
        let trace = tools.trace.as_ref().map(|path| Trace::create(create(path)?, trace_limit));
        let trace = trace.transpose()?.map(Arc::new);
        let progress = (profile.is_some() || trace.is_some()).then(Progress::new).flatten().map(Arc::new);
        Ok(Outputs {
            profile,
            files: Mutex::new(files),
            trace,
            progress,
            systems: Mutex::new(0),
            findings: Arc::default(),
            findings_file: Mutex::new(args.check_json.as_deref().map(create).transpose()?),
            seed: args.seed,
            process: std::process::id(),
        })
    }

    pub(crate) fn need_timing(&self) -> bool {
        self.profile.is_some() || self.trace.is_some()
    }

    /// Numbers one more system, from 1.
    pub(crate) fn add_system(&self) -> u32 {
        let mut systems = lock(&self.systems);
        *systems = systems.saturating_add(1);
        *systems
    }

    pub(crate) fn audience(&self, spe_name: &str, head_start: &Arc<HeadStart>) -> Audience {
        Audience {
            profile: self.profile.as_ref().map(|profile| Recorder::new(profile, spe_name)),
            trace: self.trace.as_ref().map(|trace| Track::new(trace, spe_name)),
            progress: self.progress.clone(),
            head_start: self.need_timing().then(|| head_start.clone()),
        }
    }

    pub(crate) fn render(&self, format: Format) -> Option<String> {
        self.profile.as_ref().map(|profile| report::render(&lock(profile), format))
    }

    /// Writes every report that it can, and gives the first failure. A child of `fork` writes none.
    pub(crate) fn finish(&self) -> Result<(), Error> {
        if self.process != std::process::id() {
            return Ok(());
        }
        let mut files = lock(&self.files);
        self.progress.iter().for_each(|progress| progress.make_way());
        let mut result = self.trace.as_ref().map_or(Ok(()), |trace| trace.finish());
        for (format, file) in files.drain(..) {
            result = result.and(file.finish(self.render(format).unwrap_or_default().as_bytes()));
        }
        if let Some(file) = lock(&self.findings_file).take() {
            result = result.and(file.finish(self.findings.json(self.seed).as_bytes()));
        }
        result.and_then(|()| self.findings.conclude(self.seed))
    }
}
