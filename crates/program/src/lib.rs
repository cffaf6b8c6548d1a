//! The `program` rule: records go to a long-lived child process, and come back changed, dropped or rejected.
//!
//! `lines` and `fixed` are the two protocols. `conversation` moves their bytes and watches the child.

mod conversation;
mod fixed;
mod lines;
mod options;
mod protocol;

use std::sync::Arc;

use dayend_command::{Launch, Secrets};
use dayend_port::Stop;
use dayend_record::{Batch, Fault, Field, Result, Schema, Value};

use conversation::Conversation;
pub use options::{CopybookOptions, Options};
use protocol::{Protocol, Shape};

/// A program's options, bound to the fields that it is given.
#[derive(Clone)]
pub struct Program {
    options: Options,
    shape: Arc<Shape>,
    protocol: Arc<dyn Protocol>,
}

impl Program {
    /// Starts nothing. A field whose type is unknown must stay null. `load` gives a copybook's text by its path.
    pub fn bind(options: &Options, input: &Schema, load: &mut dyn FnMut(&str) -> Result<String>) -> Result<Program> {
        options.check()?;
        let mut shape = Shape { input: input.clone(), output: input.clone() };
        for (name, ty) in &options.fields {
            match shape.output.find(name) {
                Some(index) => shape.output.fields[index].ty = ty.clone(),
                None => shape.output.fields.push(Field::new(name, ty.clone())),
            }
        }
        let protocol: Arc<dyn Protocol> = match &options.copybook {
            Some(copybook) => Arc::new(fixed::Fixed::bind(copybook, &mut shape, load)?),
            None => Arc::new(lines::Lines::bind(&shape)?),
        };
        Ok(Program { options: options.clone(), shape: Arc::new(shape), protocol })
    }

    /// The input's fields at their own indexes, then those that the program adds.
    pub fn schema(&self) -> &Schema {
        &self.shape.output
    }

    pub fn start(
        &self,
        mut launch: Launch,
        stop: &Stop,
        secrets: &Secrets,
        log: Arc<dyn Fn(&str) + Send + Sync>,
    ) -> Result<Running> {
        // With this, a Python program cannot forget to flush.
        launch.env.insert(0, ("PYTHONUNBUFFERED".into(), "1".into()));
        let conversation = Conversation::start(&launch, self.options.timeout(), stop, secrets, log)?;
        Ok(Running { program: self.clone(), conversation, fault: None })
    }
}

/// A started program. Dropping it ends its process tree, and spares other programs that have the same token.
pub struct Running {
    program: Program,
    conversation: Conversation,
    fault: Option<Fault>,
}

impl Running {
    /// Passes the live rows through the program. After a fault the program is gone, and the batch must be discarded.
    pub fn apply(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let Program { shape, protocol, .. } = &self.program;
        let mut rows: Vec<_> = batch.rows.iter_mut().filter(|row| row.is_live()).collect();
        if let Err(fault) = protocol.apply(shape, &mut rows, batch.arena, &mut self.conversation) {
            return Err(self.fault.insert(self.conversation.abandon(fault)).clone());
        }
        // A row that ends here may still hold a value of a field's former type.
        for row in rows.iter_mut().filter(|row| !row.is_live()) {
            shape.retyped().for_each(|index| row.values[index] = Value::Null);
        }
        Ok(())
    }

    /// Closes the program's input, and waits for it to exit cleanly.
    pub fn finish(mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)?;
        self.conversation.finish().map_err(|fault| self.conversation.abandon(fault))
    }
}
