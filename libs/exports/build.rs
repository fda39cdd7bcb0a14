fn main() {
    library_generator::build();
}
