//! Writes a function and its statements.

use naga::proc::TypeResolution;
use naga::{AtomicFunction, Block, Expression, Handle, Statement, SwitchValue, TypeInner};

use super::{Scope, name};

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
            Some("permute_bytes") => "return __byte_perm(a0, a1, a2);\n".into(),
            _ => self.declarations() + &self.block(&function.body, "", &mut 0),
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

    /// `next` is the label that `continue` goes to, and `loops` counts the labels.
    fn block(&self, block: &Block, next: &str, loops: &mut u32) -> String {
        block.iter().map(|statement| self.statement(statement, next, loops)).collect()
    }

    fn statement(&self, statement: &Statement, next: &str, loops: &mut u32) -> String {
        let value = |handle: &Handle<Expression>| self.value(*handle);
        let assign = |result: &Option<_>| result.as_ref().map_or(String::new(), |result| value(result) + " = ");
        match statement {
            Statement::Emit(range) => {
                let temporaries = range.clone().filter(|&handle| self.in_place(handle).is_none());
                temporaries.map(|handle| format!("{} = {};\n", value(&handle), self.computed(handle))).collect()
            }
            Statement::Block(block) => self.block(block, next, loops),
            Statement::If { condition, accept, reject } => {
                let [accept, reject] = [accept, reject].map(|block| self.block(block, next, loops));
                format!("if ({}) {{\n{accept}}} else {{\n{reject}}}\n", value(condition))
            }
            Statement::Switch { selector, cases } => {
                let cases = cases.iter().map(|case| {
                    let label = match case.value {
                        SwitchValue::I32(number) => format!("case {number}"),
                        SwitchValue::U32(number) => format!("case {number}u"),
                        SwitchValue::Default => "default".into(),
                    };
                    let end = if case.fall_through { "" } else { "break;\n" };
                    format!("{label}:\n{}{end}", self.block(&case.body, next, loops))
                });
                format!("switch ({}) {{\n{}}}\n", value(selector), cases.collect::<String>())
            }
            Statement::Loop { body, continuing, break_if } => {
                *loops += 1;
                let next = format!("next{loops}");
                let [body, continuing] = [body, continuing].map(|block| self.block(block, &next, loops));
                let exit = break_if.map_or(String::new(), |condition| format!("if ({}) break;\n", value(&condition)));
                format!("for (;;) {{\n{body}goto {next};\n{next}:;\n{continuing}{exit}}}\n")
            }
            Statement::Break => "break;\n".into(),
            Statement::Continue => format!("goto {next};\n"),
            Statement::Return { value: result } => {
                format!("return {};\n", result.as_ref().map_or(String::new(), value))
            }
            // It orders the workgroup's accesses to buffers too.
            Statement::ControlBarrier(_) => "__syncthreads();\n".into(),
            Statement::WorkGroupUniformLoad { pointer, result } => {
                format!("__syncthreads();\n{} = {};\n__syncthreads();\n", value(result), self.accessed(*pointer))
            }
            Statement::Store { pointer, value: stored } => match self.register_component(*pointer) {
                Some((vector, index)) => format!("place({vector}, {index}, {});\n", value(stored)),
                None => format!("{} = {};\n", self.accessed(*pointer), value(stored)),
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
