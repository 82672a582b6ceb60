//! Ids back to text.

mod step;
mod stream;
mod table;

pub use stream::Stream;

use crate::error::Result;
use crate::fast::Report;
use crate::pipeline::Pipeline;
use crate::plan::{Accelerator, Plan};
use crate::stages::pattern;
use step::Step;
use table::Table;

pub(crate) struct Decoder {
    steps: Vec<Step>,
    table: Option<Table>,
}

impl Decoder {
    pub fn new(plan: &Plan, pipeline: &Pipeline, report: &mut Report) -> Result<Self> {
        let steps: Vec<_> = plan
            .decoders
            .iter()
            .map(|decoder| Step::compile(decoder, &pattern::compile))
            .collect::<Result<_>>()?;
        let ids = pipeline.model.vocab.len() + pipeline.added.all().len();
        let table = report.attempt(Accelerator::DecodeTable, || {
            Ok((Table::new(&steps, ids)?, "each id's bytes are remembered".into()))
        });
        Ok(Self { steps, table })
    }

    /// `bytes` is working memory.
    pub fn decode<'a>(
        &self,
        pipeline: &Pipeline,
        ids: &[u32],
        skip_special: bool,
        bytes: &'a mut Vec<u8>,
    ) -> Result<std::borrow::Cow<'a, str>> {
        if let Some(table) = &self.table {
            return table.decode(&self.steps, pipeline, ids, skip_special, bytes);
        }
        let tokens =
            ids.iter().filter_map(|&id| token(pipeline, id, skip_special)).map(str::to_owned).collect();
        Ok(run(&self.steps, tokens)?.into())
    }
}

fn run(steps: &[Step], tokens: Vec<String>) -> Result<String> {
    Ok(steps.iter().try_fold(tokens, |tokens, step| step.apply(tokens))?.concat())
}

/// The token that decoding starts from. Unknown ids have none.
pub(crate) fn token(pipeline: &Pipeline, id: u32, skip_special: bool) -> Option<&str> {
    let token = pipeline
        .added
        .by_id(id)
        .map(|added| added.spelling.as_str())
        .or_else(|| pipeline.model.vocab.token(id))?;
    (!skip_special || !is_special(pipeline, token)).then_some(token)
}

/// By spelling, as in the reference: a special token that normalizes to other text is not skipped.
fn is_special(pipeline: &Pipeline, token: &str) -> bool {
    pipeline.added.by_content(token).is_some_and(|added| added.token.special)
}
