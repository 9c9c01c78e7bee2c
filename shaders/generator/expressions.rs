//! Writes expressions. A pointer becomes the variable that it points to.

use naga::{
    AddressSpace, Arena, BinaryOperator, Expression, Handle, Literal, MathFunction, RelationalFunction, TypeInner,
    UnaryOperator,
};

use super::{Scope, Writer, name};

type Value = Handle<Expression>;

impl Writer<'_> {
    /// The value of an expression, if it is constant.
    pub fn constant(&self, arena: &Arena<Expression>, handle: Value) -> Option<String> {
        Some(match &arena[handle] {
            Expression::Literal(Literal::Bool(value)) => value.to_string(),
            Expression::Literal(Literal::I32(value)) => format!("i32({value})"),
            Expression::Literal(Literal::U32(value)) => format!("{value}u"),
            Expression::Literal(other) => self.refuse(other),
            Expression::Constant(it) => {
                self.constant(&self.module.global_expressions, self.module.constants[*it].init)?
            }
            Expression::ZeroValue(ty) => self.named(*ty) + "{}",
            Expression::Splat { size, value } => format!("splat<{}>({})", *size as u8, self.constant(arena, *value)?),
            Expression::Compose { ty, components } => {
                self.compose(*ty, components.iter().map(|&part| self.constant(arena, part)).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    fn compose(&self, ty: Handle<naga::Type>, parts: Vec<String>) -> String {
        match self.module.types[ty].inner {
            TypeInner::Vector { .. } => format!("join<{}>({})", self.named(ty), parts.join(", ")),
            _ => format!("{}{{{}}}", self.named(ty), parts.join(", ")),
        }
    }

    /// The name of the one copy of a constant array.
    fn table(&self, ty: Handle<naga::Type>, value: String) -> String {
        let (mut tables, table) = (self.tables.borrow_mut(), (self.named(ty), value));
        let number = tables.iter().position(|known| *known == table).unwrap_or(tables.len());
        if number == tables.len() {
            tables.push(table);
        }
        format!("table{number}")
    }
}

impl Scope<'_> {
    /// Another workgroup may change such a value while the kernel runs.
    fn is_atomic_in_buffer(&self, pointer: Handle<Expression>) -> bool {
        let types = &self.writer.module.types;
        let is_in_buffer =
            matches!(self.info[pointer].ty.inner_with(types).pointer_space(), Some(AddressSpace::Storage { .. }));
        is_in_buffer && self.info[pointer].ty.inner_with(types).is_atomic_pointer(types)
    }

    pub fn value(&self, handle: Value) -> String {
        self.in_place(handle).unwrap_or_else(|| format!("e{}", handle.index()))
    }

    pub fn local(&self, handle: Handle<naga::LocalVariable>) -> String {
        format!("{}{}", name(&self.function.local_variables[handle].name), handle.index())
    }

    /// The text of an expression that needs no temporary: a constant, a variable, or a part of something.
    pub fn in_place(&self, handle: Value) -> Option<String> {
        let module = self.writer.module;
        if let Some(constant) = self.writer.constant(&self.function.expressions, handle) {
            let is_table = matches!(self.type_of(handle), TypeInner::Array { .. } | TypeInner::Struct { .. })
                && !matches!(self.function.expressions[handle], Expression::ZeroValue(_));
            return Some(match self.info[handle].ty.handle() {
                Some(ty) if is_table => self.writer.table(ty, constant),
                _ => constant,
            });
        }
        Some(match self.function.expressions[handle] {
            Expression::FunctionArgument(index) => format!("a{index}"),
            Expression::GlobalVariable(variable) => name(&module.global_variables[variable].name),
            Expression::LocalVariable(variable) => self.local(variable),
            Expression::Access { base, index } if self.width(base).is_some() => {
                format!("pick({}, {})", self.value(base), self.value(index))
            }
            Expression::Access { base, index } => format!("{}[{}]", self.value(base), self.value(index)),
            Expression::AccessIndex { base, index } => match self.pointee(base).unwrap_or(self.type_of(base)) {
                TypeInner::Struct { members, .. } => {
                    format!("{}.{}", self.value(base), name(&members[index as usize].name))
                }
                _ => format!("{}[{index}]", self.value(base)),
            },
            Expression::Override(_) => self.writer.refuse(format_args!("override")),
            _ => return None,
        })
    }

    /// What is assigned to an expression's temporary.
    pub fn computed(&self, handle: Value) -> String {
        let components = |vector| (0..self.width(vector).unwrap_or(1)).map(move |index| self.component(vector, index));
        match self.function.expressions[handle] {
            Expression::Load { pointer } => match self.register_component(pointer) {
                Some((vector, index)) => format!("pick({vector}, {index})"),
                None if self.is_atomic_in_buffer(pointer) => format!("latest({})", self.value(pointer)),
                None => self.value(pointer),
            },
            Expression::Compose { ty, ref components } => {
                self.writer.compose(ty, components.iter().map(|&part| self.value(part)).collect())
            }
            Expression::Relational { fun: RelationalFunction::All, argument } => {
                Vec::from_iter(components(argument)).join(" & ")
            }
            Expression::Relational { fun: RelationalFunction::Any, argument } => {
                Vec::from_iter(components(argument)).join(" | ")
            }
            Expression::Math { fun: MathFunction::Dot, arg, arg1: Some(other), .. } => {
                let products = components(arg).zip(components(other)).map(|(a, b)| format!("u32({a}) * u32({b})"));
                Vec::from_iter(products).join(" + ")
            }
            Expression::Math { fun: MathFunction::Pack4xI8 | MathFunction::Pack4xU8, arg, .. } => {
                format!("pack({})", Vec::from_iter(components(arg)).join(", "))
            }
            _ => {
                let scalar = self.type_of(handle).scalar().map_or(String::new(), |scalar| self.writer.scalar(scalar));
                let part = |index| format!("{scalar}({})", self.operation(handle, index));
                self.width(handle)
                    .map_or_else(|| part(0), |width| format!("{{{}}}", Vec::from_iter((0..width).map(part)).join(", ")))
            }
        }
    }

    /// One component of the result of an operation that works by components. The caller casts it to its type.
    fn operation(&self, handle: Value, index: usize) -> String {
        use MathFunction::*;
        let part = |operand| self.component(operand, index);
        match self.function.expressions[handle] {
            Expression::Splat { value, .. }
            | Expression::As { expr: value, .. }
            | Expression::Bitcast { expr: value, .. } => part(value),
            Expression::Swizzle { vector, pattern, .. } => self.component(vector, pattern[index] as usize),
            Expression::Select { condition, accept, reject } => {
                format!("choose({}, {}, {})", part(condition), part(accept), part(reject))
            }
            Expression::Unary { op: UnaryOperator::Negate, expr } => format!("0u - u32({})", part(expr)),
            Expression::Unary { op: UnaryOperator::LogicalNot, expr } => format!("!{}", part(expr)),
            Expression::Unary { op: UnaryOperator::BitwiseNot, expr } => format!("~{}", part(expr)),
            Expression::Binary { op, left, right } => {
                // The instruction adds its product to a third operand for nothing.
                let fused = || self.packed_dot(right, &part(left)).or_else(|| self.packed_dot(left, &part(right)));
                (op == BinaryOperator::Add)
                    .then(fused)
                    .flatten()
                    .unwrap_or_else(|| binary(op, &part(left), &part(right)))
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => match fun {
                Abs | Min | Max | Clamp | Sign | CountOneBits | CountLeadingZeros | FirstLeadingBit
                | FirstTrailingBit | ExtractBits | InsertBits => {
                    format!(
                        "{fun:?}({})",
                        Vec::from_iter([Some(arg), arg1, arg2, arg3].into_iter().flatten().map(part)).join(", ")
                    )
                }
                Unpack4xU8 => format!("{} >> {} & 255", part(arg), 8 * index),
                Unpack4xI8 => format!("i32({} << {}) >> 24", part(arg), 24 - 8 * index),
                other => self.packed_dot(handle, "0").unwrap_or_else(|| self.writer.refuse(other)),
            },
            ref other => self.writer.refuse(other),
        }
    }

    /// An expression plus `addend`, if the expression is a dot product of packed bytes.
    fn packed_dot(&self, handle: Value, addend: &str) -> Option<String> {
        let Expression::Math { fun, arg, arg1: Some(other), .. } = self.function.expressions[handle] else {
            return None;
        };
        let ty = match fun {
            MathFunction::Dot4I8Packed => "i32",
            MathFunction::Dot4U8Packed => "u32",
            _ => return None,
        };
        Some(format!("__dp4a({ty}({}), {ty}({}), {ty}({addend}))", self.value(arg), self.value(other)))
    }

    /// The vector and the dynamic index of a pointer into a thread's own vector, which indexing would move to memory.
    pub fn register_component(&self, pointer: Value) -> Option<(String, String)> {
        let Expression::Access { base, index } = self.function.expressions[pointer] else { return None };
        let is_own = matches!(self.type_of(base).pointer_space()?, AddressSpace::Function | AddressSpace::Private);
        (is_own && matches!(self.pointee(base)?, TypeInner::Vector { .. }))
            .then(|| (self.value(base), self.value(index)))
    }

    /// A scalar stands for each component.
    fn component(&self, handle: Value, index: usize) -> String {
        self.value(handle) + &self.width(handle).map_or(String::new(), |_| format!("[{index}]"))
    }

    fn width(&self, handle: Value) -> Option<usize> {
        if let TypeInner::Vector { size, .. } = *self.type_of(handle) { Some(size as usize) } else { None }
    }

    fn type_of(&self, handle: Value) -> &TypeInner {
        self.info[handle].ty.inner_with(&self.writer.module.types)
    }

    fn pointee(&self, handle: Value) -> Option<&TypeInner> {
        let TypeInner::Pointer { base, .. } = *self.type_of(handle) else { return None };
        Some(&self.writer.module.types[base].inner)
    }
}

fn binary(operator: BinaryOperator, left: &str, right: &str) -> String {
    use BinaryOperator::*;
    let symbol = match operator {
        Divide | Modulo => return format!("{operator:?}({left}, {right})"),
        Add => "+",
        Subtract => "-",
        Multiply => "*",
        ShiftLeft => "<<",
        ShiftRight => ">>",
        And | LogicalAnd => "&",
        InclusiveOr | LogicalOr => "|",
        ExclusiveOr => "^",
        Equal => "==",
        NotEqual => "!=",
        Less => "<",
        LessEqual => "<=",
        Greater => ">",
        GreaterEqual => ">=",
    };
    // Signed overflow wraps in WGSL, and is undefined in C++.
    let cast = if matches!(operator, Add | Subtract | Multiply | ShiftLeft) { "u32" } else { "" };
    format!("{cast}({left}) {symbol} {cast}({right})")
}
