//! Gmsh meshes: MSH 2.2 and 4.1, as text or binary.

mod scanner;
mod shape;

use std::fs;
use std::path::Path;

use self::shape::Shape;
use scanner::Scanner;

use super::{InFile, Parsed, refuse};
use crate::Result;
use crate::memory::ensure_available;

/// The surface or volume elements of a mesh, whichever have the higher dimension.
#[derive(Debug, Default)]
pub struct Mesh {
    /// In ascending order of their tags.
    nodes: Vec<(u64, [f64; 3])>,
    elements: Vec<Element>,
}

/// An element of a [`Mesh`]. Of a curved one, only the corners are kept.
#[derive(Debug)]
pub struct Element {
    /// Its number in the file.
    pub tag: u64,
    /// Its shape.
    pub shape: Shape,
    corners: [u32; Shape::MOST_CORNERS],
}

impl Mesh {
    /// Reads a file. There is at least one element.
    pub fn read(path: &Path) -> Result<Self> {
        let size = fs::metadata(path).in_file(path)?.len() as usize;
        ensure_available("the mesh", size.saturating_mul(3)).in_file(path)?;
        Self::parse(&fs::read(path).in_file(path)?).in_file(path)
    }

    /// The elements, in the file's order.
    pub fn elements(&self) -> &[Element] {
        &self.elements
    }

    /// Where an element's corner lies. Corners are in Gmsh's order.
    pub fn corner(&self, element: &Element, corner: usize) -> [f64; 3] {
        self.nodes[element.corners[corner] as usize].1
    }

    fn parse(bytes: &[u8]) -> Parsed<Self> {
        let (mut scanner, version) = Scanner::new(bytes)?;
        let mut mesh = Self::default();
        while let Some(section) = scanner.section()? {
            match (section, version) {
                ("Nodes", Version::Two) => mesh.read_node_list(&mut scanner, false)?,
                ("ParametricNodes", Version::Two) => mesh.read_node_list(&mut scanner, true)?,
                ("Nodes", Version::Four) => mesh.read_node_blocks(&mut scanner)?,
                ("Elements", Version::Two) => mesh.read_element_list(&mut scanner)?,
                ("Elements", Version::Four) => mesh.read_element_blocks(&mut scanner)?,
                _ => scanner.skip_to_end(section)?,
            }
            scanner.end(section)?;
        }
        if mesh.elements.is_empty() {
            refuse!(
                "it has no surface or volume elements; where there are physical groups, Gmsh saves \
                 only their elements"
            );
        }
        Ok(mesh)
    }

    fn read_node_list(&mut self, scanner: &mut Scanner, parametric: bool) -> Parsed<()> {
        for _ in 0..scanner.count()? {
            self.nodes.push((scanner.int()?, scanner.point()?));
            if parametric {
                let (dimension, _entity) = (scanner.int()?, scanner.int()?);
                scanner.skip_reals(if dimension < 3 { dimension } else { 0 })?;
            }
        }
        self.sort_nodes()
    }

    fn read_node_blocks(&mut self, scanner: &mut Scanner) -> Parsed<()> {
        for _ in 0..scanner.blocks()? {
            let (dimension, _entity, parametric) = (scanner.int()?, scanner.int()?, scanner.int()?);
            let first = self.nodes.len();
            for _ in 0..scanner.size()? {
                self.nodes.push((scanner.size()?, [0.0; 3]));
            }
            for (_, point) in &mut self.nodes[first..] {
                *point = scanner.point()?;
                scanner.skip_reals(if parametric != 0 { dimension } else { 0 })?;
            }
        }
        self.sort_nodes()
    }

    fn sort_nodes(&mut self) -> Parsed<()> {
        if !self.elements.is_empty() {
            refuse!("it has more nodes after its elements; save it as one mesh");
        }
        if u32::try_from(self.nodes.len()).is_err() {
            refuse!("it has more than {} nodes", u32::MAX);
        }
        self.nodes.sort_unstable_by_key(|&(tag, _)| tag);
        match self.nodes.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => refuse!("node {} is given twice", pair[0].0),
            None => Ok(()),
        }
    }

    fn read_element_list(&mut self, scanner: &mut Scanner) -> Parsed<()> {
        let mut left = scanner.count()?;
        while left > 0 {
            if scanner.is_binary() {
                let (kind, count, labels) = (scanner.kind()?, scanner.int()?, scanner.int()?);
                for _ in 0..count {
                    let tag = scanner.int()?;
                    scanner.skip_ints(labels)?;
                    self.read_element(scanner, tag, kind, Scanner::int)?;
                }
                left = left.saturating_sub(count);
            } else {
                let (tag, kind, labels) = (scanner.int()?, scanner.kind()?, scanner.int()?);
                scanner.skip_ints(labels)?;
                self.read_element(scanner, tag, kind, Scanner::int)?;
                left -= 1;
            }
        }
        // This version repeats an element for each physical group that it belongs to.
        self.elements.dedup_by_key(|element| (element.shape, element.corners));
        Ok(())
    }

    fn read_element_blocks(&mut self, scanner: &mut Scanner) -> Parsed<()> {
        for _ in 0..scanner.blocks()? {
            scanner.skip_ints(2)?;
            let kind = scanner.kind()?;
            for _ in 0..scanner.size()? {
                let tag = scanner.size()?;
                self.read_element(scanner, tag, kind, Scanner::size)?;
            }
        }
        Ok(())
    }

    /// Reads an element's nodes, and keeps it unless there are elements of a higher dimension.
    fn read_element<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
        tag: u64,
        (shape, nodes): shape::Kind,
        read_node: impl Fn(&mut Scanner<'a>) -> Parsed<u64>,
    ) -> Parsed<()> {
        let mut corners = [0; Shape::MOST_CORNERS];
        let mut unset = corners[..shape.map_or(0, Shape::corners)].iter_mut();
        for _ in 0..nodes {
            let node = read_node(scanner)?;
            if let Some(corner) = unset.next() {
                *corner = self.find_node(node).ok_or_else(|| {
                    scanner.fault(format!("element {tag} has node {node}, which $Nodes lacks"))
                })?;
            }
        }
        let Some(shape) = shape else { return Ok(()) };
        let dimension = self.elements.first().map_or(0, |element| element.shape.dimension());
        if shape.dimension() > dimension {
            self.elements.clear();
        }
        if shape.dimension() >= dimension {
            self.elements.push(Element { tag, shape, corners });
        }
        Ok(())
    }

    fn find_node(&self, tag: u64) -> Option<u32> {
        // Tags may leave gaps, but seldom do.
        let without_gaps = tag.checked_sub(self.nodes.first()?.0)? as usize;
        match self.nodes.get(without_gaps) {
            Some(node) if node.0 == tag => Some(without_gaps as u32),
            _ => self.nodes.binary_search_by_key(&tag, |node| node.0).ok().map(|at| at as u32),
        }
    }
}

#[derive(Clone, Copy)]
enum Version {
    Two,
    Four,
}
