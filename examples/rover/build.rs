//! Lets the program find libtorch when it starts.

fn main() {
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}/lib", env!("LIBTORCH"));
}
