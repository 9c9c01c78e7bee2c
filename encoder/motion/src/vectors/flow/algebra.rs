//! The little linear algebra that flow needs, in two dimensions.

use std::ops::{Add, Mul, Sub};

use hevc_me_dsp::QpelMv;

/// Right, then down. As a motion it is in samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Vector {
    pub x: f32,
    pub y: f32,
}

impl Vector {
    pub fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y
    }

    pub fn squared_distance(self, other: Self) -> f32 {
        (self - other).dot(self - other)
    }

    /// Joins the like components of two vectors.
    pub fn zip(self, other: Self, join: impl Fn(f32, f32) -> f32) -> Self {
        Self { x: join(self.x, other.x), y: join(self.y, other.y) }
    }

    /// To the nearest of so many parts of a sample.
    pub fn in_parts(self, parts: i32) -> [i32; 2] {
        [self.x, self.y].map(|component| (component * parts as f32 + 0.5_f32.copysign(component)) as i32)
    }

    pub fn to_qpel(self) -> QpelMv {
        let [x, y] = self.in_parts(4).map(|quarters| quarters.clamp(i16::MIN.into(), i16::MAX.into()) as i16);
        QpelMv::new(x, y)
    }
}

impl From<QpelMv> for Vector {
    fn from(mv: QpelMv) -> Self {
        Self { x: mv.x.into(), y: mv.y.into() } * 0.25
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, f32::add)
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, f32::sub)
    }
}

impl Mul<f32> for Vector {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self { x: self.x * factor, y: self.y * factor }
    }
}

/// A symmetric matrix with no negative eigenvalue: how much of something there is in each direction.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tensor {
    pub xx: f32,
    pub xy: f32,
    pub yy: f32,
}

impl Tensor {
    pub fn along(Vector { x, y }: Vector) -> Self {
        Self { xx: x * x, xy: x * y, yy: y * y }
    }

    pub fn trace(self) -> f32 {
        self.xx + self.yy
    }

    fn determinant(self) -> f32 {
        self.xx * self.yy - self.xy * self.xy
    }

    /// Within a factor of two of the smaller eigenvalue.
    pub fn weakest(self) -> f32 {
        self.determinant().max(0.0) / (self.trace() + f32::EPSILON)
    }

    pub fn times(self, Vector { x, y }: Vector) -> Vector {
        Vector { x: self.xx * x + self.xy * y, y: self.xy * x + self.yy * y }
    }

    /// The vector that gives `product`, once a positive `ridge` is added in every direction.
    pub fn solve(self, ridge: f32, product: Vector) -> Vector {
        // Rounding must not be all that the determinant is made of.
        let ridge = ridge.max(1e-5 * self.trace());
        let adjugate = Self { xx: self.yy + ridge, xy: -self.xy, yy: self.xx + ridge };
        adjugate.times(product) * adjugate.determinant().recip()
    }
}

impl Add for Tensor {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { xx: self.xx + other.xx, xy: self.xy + other.xy, yy: self.yy + other.yy }
    }
}

impl Mul<f32> for Tensor {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self { xx: self.xx * factor, xy: self.xy * factor, yy: self.yy * factor }
    }
}
