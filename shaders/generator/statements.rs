//! Writes a function and its statements.

use naga::proc::TypeResolution;
use naga::{AtomicFunction, Block, Expression, Handle, Statement, SwitchValue, TypeInner};

use super::{Scope, name};

/// The innermost loop around a statement.
#[derive(Default)]
struct Enclosing {
    /// The label that `continue` goes to.
    label: String,
    has_barrier: bool,
}

impl Scope<'_> {
    pub fn definition(&self) -> String {
        let Self { writer, function, .. } = self;
        let result = function.result.as_ref().map_or("void".into(), |result| writer.named(result.ty));
        let parameters = function.arguments.iter().enumerate().map(|(index, argument)| {
            match writer.module.types[argument.ty].inner {
                // A table that is passed on is not copied.
                TypeInner::Array { .. } => format!("const {}& a{index}", writer.named(argument.ty)),
                _ => format!("{} a{index}", writer.named(argument.ty)),
            }
        });
        let body = match function.name.as_deref() {
            Some("funnel_right") => "return __funnelshift_r(a0, a1, a2);\n".into(),
            Some("add_two_taps") => "return __dp2a_lo(i32(__byte_perm(a1, a2, 0x5410)), i32(a3), a0);\n".into(),
            Some("add_packed_taps") => "return __dp2a_hi(i32(a2), i32(a3), __dp2a_lo(i32(a1), i32(a3), a0));\n".into(),
            Some("device_fence") => "__threadfence();\n".into(),
            Some("pause") => "__nanosleep(a0);\n".into(),
            Some("permute_bytes") => "return __byte_perm(a0, a1, a2);\n".into(),
            _ => self.declarations() + &self.block(&function.body, &Enclosing::default(), &mut 0),
        };
        format!("\nINLINE {result} {}({}) {{\n{body}}}\n", name(&function.name), Vec::from_iter(parameters).join(", "))
    }

    /// They all come first, so that `goto` skips none, and a loop's `continuing` block sees the values of its body.
    fn declarations(&self) -> String {
        let mut text = String::new();
        for (handle, local) in self.function.local_variables.iter() {
            let value = local.init.map_or("{}".into(), |init| self.value(init));
            text += &format!("{} {} = {value};\n", self.writer.named(local.ty), self.local(handle));
        }
        for (handle, _) in self.function.expressions.iter().filter(|&(handle, _)| self.in_place(handle).is_none()) {
            let ty = match &self.info[handle].ty {
                TypeResolution::Handle(ty) => self.writer.named(*ty),
                TypeResolution::Value(inner) => self.writer.unnamed(inner),
            };
            text += &format!("{ty} {};\n", self.value(handle));
        }
        text
    }

    fn has_barrier(&self, block: &Block) -> bool {
        block.iter().any(|statement| match statement {
            Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. } => true,
            Statement::Block(block) | Statement::Loop { body: block, .. } => self.has_barrier(block),
            Statement::If { accept, reject, .. } => self.has_barrier(accept) || self.has_barrier(reject),
            Statement::Switch { cases, .. } => cases.iter().any(|case| self.has_barrier(&case.body)),
            Statement::Call { function, .. } => self.has_barrier(&self.writer.module.functions[*function].body),
            _ => false,
        })
    }

    /// `loops` counts the labels.
    fn block(&self, block: &Block, next: &Enclosing, loops: &mut u32) -> String {
        block.iter().map(|statement| self.statement(statement, next, loops)).collect()
    }

    fn statement(&self, statement: &Statement, next: &Enclosing, loops: &mut u32) -> String {
        let value = |handle: &Handle<Expression>| self.value(*handle);
        let assign = |result: &Option<_>| result.as_ref().map_or(String::new(), |result| value(result) + " = ");
        match statement {
            Statement::Emit(range) => {
                let temporaries = range.clone().filter(|&handle| self.in_place(handle).is_none());
                temporaries.map(|handle| format!("{} = {};\n", value(&handle), self.computed(handle))).collect()
            }
            Statement::Block(block) => self.block(block, next, loops),
            Statement::If { condition, accept, reject } => {
                // WGSL requires all threads to agree on the way to a barrier.
                let leads_to_barrier = |block| self.has_barrier(block) || (next.has_barrier && leaves_iteration(block));
                // A vote would hide from nvcc that a constant rules a branch out.
                let varies =
                    !matches!(self.function.expressions[*condition], Expression::Constant(_) | Expression::Literal(_));
                let agreed =
                    if varies && (leads_to_barrier(accept) || leads_to_barrier(reject)) { "agreed" } else { "" };
                let [accept, reject] = [accept, reject].map(|block| self.block(block, next, loops));
                format!("if ({agreed}({})) {{\n{accept}}} else {{\n{reject}}}\n", value(condition))
            }
            Statement::Switch { selector, cases } => {
                let cases = cases.iter().map(|case| {
                    let label = match case.value {
                        SwitchValue::I32(number) => format!("case {number}"),
                        SwitchValue::U32(number) => format!("case {number}u"),
                        SwitchValue::Default => "default".into(),
                    };
                    let end = if case.fall_through { "" } else { "break;\n" };
                    // In a case, `break` leaves only the switch.
                    let inside = Enclosing { label: next.label.clone(), has_barrier: false };
                    format!("{label}:\n{}{end}", self.block(&case.body, &inside, loops))
                });
                format!("switch ({}) {{\n{}}}\n", value(selector), cases.collect::<String>())
            }
            Statement::Loop { body, continuing, break_if } => {
                *loops += 1;
                let own = Enclosing { label: format!("next{loops}"), has_barrier: self.has_barrier(body) };
                let ([body, continuing], next) =
                    ([body, continuing].map(|block| self.block(block, &own, loops)), &own.label);
                let exit = break_if.map_or(String::new(), |condition| format!("if ({}) break;\n", value(&condition)));
                // A loop that is to be unrolled has been already.
                format!("ROLLED for (;;) {{\n{body}goto {next};\n{next}:;\n{continuing}{exit}}}\n")
            }
            Statement::Break => "break;\n".into(),
            Statement::Continue => format!("goto {};\n", next.label),
            Statement::Return { value: result } => {
                format!("return {};\n", result.as_ref().map_or(String::new(), value))
            }
            // It orders the workgroup's accesses to buffers too.
            Statement::ControlBarrier(_) => "__syncthreads();\n".into(),
            Statement::WorkGroupUniformLoad { pointer, result } => {
                format!("__syncthreads();\n{} = {};\n__syncthreads();\n", value(result), self.value(*pointer))
            }
            Statement::Store { pointer, value: stored } => match self.register_component(*pointer) {
                Some((vector, index)) => format!("place({vector}, {index}, {});\n", value(stored)),
                None => format!("{} = {};\n", self.value(*pointer), value(stored)),
            },
            Statement::Atomic { pointer, fun, value: operand, result } => {
                let operation = match fun {
                    AtomicFunction::Add => "Add".into(),
                    AtomicFunction::And => "And".into(),
                    AtomicFunction::InclusiveOr => "Or".into(),
                    AtomicFunction::Min => "Min".into(),
                    AtomicFunction::Max => "Max".into(),
                    other => self.writer.refuse(format_args!("atomic {other:?}")),
                };
                format!("{}atomic{operation}(&{}, {});\n", assign(result), value(pointer), value(operand))
            }
            Statement::Call { function, arguments, result } => {
                let callee = name(&self.writer.module.functions[*function].name);
                format!("{}{callee}({});\n", assign(result), Vec::from_iter(arguments.iter().map(value)).join(", "))
            }
            other => self.writer.refuse(other),
        }
    }
}

/// Whether a block has a `break` or a `continue` of the loop around it.
fn leaves_iteration(block: &Block) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Break | Statement::Continue => true,
        Statement::Block(block) => leaves_iteration(block),
        Statement::If { accept, reject, .. } => leaves_iteration(accept) || leaves_iteration(reject),
        _ => false,
    })
}
