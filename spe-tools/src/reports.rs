//! The reports of a run: the profile, the trace and the checker's findings. Several systems may share them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::check::{FindingCounts, Log};
use crate::lock;
use crate::output_file::{OutputFile, WriteError};
use crate::profile::report::{self, Format};
use crate::profile::{Profile, Recorder};
use crate::progress::Progress;
use crate::timing::Listener;
use crate::trace::{Trace, Track};

/// Which reports to make.
pub struct ReportOptions {
    /// Keep a profile for [`Reports::render`], even if no file is to hold it.
    pub keeps_profile: bool,
    /// The files to write the profile to.
    pub profile_files: Vec<(Format, PathBuf)>,
    /// The file to write the trace to.
    pub trace_file: Option<PathBuf>,
    /// The most bytes of trace.
    pub trace_limit: u64,
    /// The file to write the findings to, as JSON.
    pub findings_file: Option<PathBuf>,
    /// The seed that the findings name.
    pub seed: Option<u64>,
}

/// Results that are being collected, and the files that they will be written to.
pub struct Reports {
    profile: Option<Arc<Mutex<Profile>>>,
    /// Locked while the files are written, so that another thread cannot exit before they are complete.
    files: Mutex<Vec<(Format, OutputFile)>>,
    trace: Option<Arc<Trace>>,
    progress: Option<Arc<Progress>>,
    systems: Mutex<u32>,
    pub(crate) findings: Arc<Log>,
    findings_file: Mutex<Option<OutputFile>>,
    seed: Option<u64>,
    /// The id of the process that owns the files.
    process: u32,
}

impl Reports {
    /// Fails if a file could not be written later.
    pub fn new(options: &ReportOptions) -> Result<Reports, WriteError> {
        let mut names = Vec::new();
        let mut create = |name: &Path| {
            let apart =
                |file: OutputFile, other: &PathBuf| file.distinct_from(other, "it is named for two reports");
            let file = names.iter().try_fold(OutputFile::create(name)?, apart);
            names.push(name.into());
            file
        };
        let files = options.profile_files.iter().map(|(format, path)| Ok((*format, create(path)?)));
        let files = files.collect::<Result<Vec<_>, WriteError>>()?;
        let profile = (options.keeps_profile || !files.is_empty()).then(Arc::default);

        let trace = options.trace_file.as_ref().map(|path| Trace::create(create(path)?, options.trace_limit));
        let trace = trace.transpose()?.map(Arc::new);
        let progress = (profile.is_some() || trace.is_some()).then(Progress::new).flatten().map(Arc::new);
        Ok(Reports {
            profile,
            files: Mutex::new(files),
            trace,
            progress,
            systems: Mutex::new(0),
            findings: Arc::default(),
            findings_file: Mutex::new(options.findings_file.as_deref().map(create).transpose()?),
            seed: options.seed,
            process: std::process::id(),
        })
    }

    /// Whether there is a profile or a trace, which need the timing model.
    pub fn need_timing(&self) -> bool {
        self.profile.is_some() || self.trace.is_some()
    }

    /// Counts one more system, and returns its number, from 1.
    pub(crate) fn add_system(&self) -> u32 {
        let mut systems = lock(&self.systems);
        *systems = systems.saturating_add(1);
        *systems
    }

    /// The listeners through which one SPE's timing model feeds these reports.
    pub(crate) fn listeners(&self, spe_name: &str, system: u32) -> Vec<Box<dyn Listener>> {
        let mut listeners: Vec<Box<dyn Listener>> = Vec::new();
        if let Some(profile) = &self.profile {
            listeners.push(Box::new(Recorder::new(profile, spe_name, system)));
        }
        if let Some(trace) = &self.trace {
            listeners.push(Box::new(Track::new(trace, spe_name)));
        }
        if let Some(progress) = &self.progress {
            listeners.push(Box::new(progress.clone()));
        }
        listeners
    }

    /// The profile so far, if there is one.
    pub fn render(&self, format: Format) -> Option<String> {
        self.profile.as_ref().map(|profile| report::render(&mut lock(profile), format))
    }

    /// Writes every report that it can, and returns the first failure. A child of `fork` writes none.
    ///
    /// The first call to succeed after the checker has printed findings returns their counts.
    pub fn finish(&self) -> Result<Option<FindingCounts>, WriteError> {
        if self.process != std::process::id() {
            return Ok(None);
        }
        let mut files = lock(&self.files);
        self.progress.iter().for_each(|progress| progress.hide());
        let mut result = self.trace.as_ref().map_or(Ok(()), |trace| trace.finish());
        for (format, file) in files.drain(..) {
            result = result.and(file.finish(self.render(format).unwrap_or_default().as_bytes()));
        }
        if let Some(file) = lock(&self.findings_file).take() {
            result = result.and(file.finish(self.findings.json(self.seed).as_bytes()));
        }
        result.map(|()| self.findings.take_counts(self.seed))
    }
}
