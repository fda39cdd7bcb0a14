// Prints the result of calls that are wrong, or that ask for what we lack: misuse PART.
// expected/mistakes.txt is what NVIDIA's OptiX printed.
#include <map>

#include "../../../examples/optix/host.h"

using namespace optix;
using std::string, std::vector;

#define SHOW(what, call) printf("%s: %s\n", what, api().error_name(call))

static const string HEAD = ".version 7.0\n.target sm_60\n.address_size 64\n";
static const string EMPTY = HEAD + ".visible .entry __raygen__a() { ret; }\n.visible .entry __miss__a() { ret; }\n";
static const ModuleOptions PLAIN = {};
static const vector<float3> CORNER = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}};

static int module(const string &text, PipelineOptions options = {}, Object *made = new Object) {
    return api().module_create(context(), &PLAIN, &options, text.data(), text.size(), nullptr, nullptr, made);
}

static int group(Group description, Object *made = new Object) {
    return api().group_create(context(), &description, 1, &PLAIN, nullptr, nullptr, made);
}

// The first error on the way to a pipeline whose ray generation program has this body.
static int pipeline(const string &body, unsigned depth = 1, const string &variables = "") {
    Object made[3];
    PipelineOptions options;
    int error = module(HEAD + variables + ".visible .entry __raygen__a() { .reg .b32 r; " + body + " ret; }", options, &made[0]);
    error = error ? error : group({RAY_GENERATION, 0, {{made[0], "__raygen__a"}}}, &made[1]);
    return error ? error : api().pipeline_create(context(), &options, &depth, &made[1], 1, nullptr, nullptr, &made[2]);
}

static int structure(vector<Input> inputs, BuildOptions options = {}, void *output = allocate(1 << 20), size_t bytes = 1 << 20) {
    return api().build(context(), nullptr, &options, inputs.data(), inputs.size(), allocate(1 << 20), 1 << 20, output, bytes, new Traversable, nullptr, 0);
}

static Pipeline linked() {
    Pipeline it(EMPTY, {});
    it.add({RAY_GENERATION, 0, {it.entry("__raygen__a")}});
    it.add({MISS, 0, {it.entry("__miss__a")}});
    it.link(1);
    return it;
}

static void mistakes() {
    void *table[64];
    SHOW("ABI 87", query(87, table, 384));
    SHOW("a table of another size", query(87, table, 416));
    SHOW("an ABI that does not exist", query(999, table, 416));
    SHOW("no context", api().context_destroy(nullptr));
    SHOW("no module", api().module_destroy(nullptr));
    SHOW("no group", api().pack_header(nullptr, table));
    SHOW("no pipeline", api().pipeline_destroy(nullptr));
    SHOW("an unknown property", api().context_property(context(), 0x2000, table, 4));
    SHOW("a property's size", api().context_property(context(), 0x2001, table, 2));
    SHOW("not PTX", module("This is not PTX."));
    PipelineOptions many;
    many.payloads = 33;
    SHOW("33 payloads", module(EMPTY, many));
    Pipeline it = linked();
    SHOW("a group of zeros", group({}));
    SHOW("a missing program", group({RAY_GENERATION, 0, {it.entry("__raygen__b")}}));
    SHOW("a program of another kind", group({RAY_GENERATION, 0, {it.entry("__miss__a")}}));
    SHOW("no ray generation program", group({RAY_GENERATION}));
    SHOW("rays 32 deep", pipeline("", 32));
    SHOW("a graph 32 deep", api().pipeline_stack_size(it.handle, 0, 0, 0, 32));
    SHOW("a hit's call in ray generation", pipeline("call (r), _optix_read_primitive_idx, ();"));

    Triangles corner = triangles({CORNER}), unknown = corner;
    unknown.vertex_format = 1;
    SHOW("no inputs", structure({}));
    SHOW("mixed inputs", structure({corner, boxes({{{0, 0, 0}, {1, 1, 1}}})}));
    SHOW("an unknown vertex format", structure({unknown}));
    SHOW("a misaligned output", structure({corner}, {}, (char *)allocate(1 << 21) + 64));
    SHOW("no output", structure({corner}, {}, nullptr));
    SHOW("an unknown operation", structure({corner}, {0, 1}));
    SHOW("a misaligned transform", api().transform_handle(context(), (char *)allocate(256) + 8, STATIC, new Traversable));

    auto launch = [&](Table table, unsigned width = 1, unsigned height = 1) { return api().launch(it.handle, nullptr, nullptr, 0, &table, width, height, 1); };
    SHOW("a launch", launch(it.table));
    SHOW("an empty launch", launch(it.table, 0));
    SHOW("a huge launch", launch(it.table, 1 << 16, 1 << 15));
    SHOW("no ray generation record", launch({nullptr, nullptr, it.table.miss}));
    SHOW("a misaligned stride", launch({it.table.ray_generation, nullptr, {it.table.miss.base, 40, 1}}));
    CUDA(cudaDeviceSynchronize());
}

// NVIDIA's OptiX does not check most of these. Each must be an error here.
static void dangling() {
    Pipeline it = linked();
    void *nowhere = (void *)0x12345600, *header[4];
    OPTIX(api().group_destroy(it.groups[0]));
    SHOW("a destroyed group", api().pack_header(it.groups[0], header));
    SHOW("a module for a group", api().group_destroy(it.module));
    SHOW("a made-up pipeline", api().launch(nowhere, nullptr, nullptr, 0, &it.table, 1, 1, 1));
    SHOW("made-up parameters", api().launch(it.handle, nullptr, nowhere, 8, &it.table, 1, 1, 1));
    Table table = it.table;
    table.miss.count = ~0u;
    SHOW("too many records", api().launch(it.handle, nullptr, nullptr, 0, &table, 1, 1, 1));
    Triangles lost = triangles({CORNER}), past = lost, many = lost;
    lost.vertices = &nowhere;
    past.indices = upload<unsigned>({0, 1, 3}), past.index_format = 0x2103, past.count = 1;
    many.vertex_count = ~0u;
    SHOW("a small output", structure({triangles({CORNER})}, {}, allocate(128), 128));
    SHOW("made-up vertices", structure({lost}));
    SHOW("an index past the vertices", structure({past}));
    SHOW("too many vertices", structure({many}));
    Boxes endless = boxes({{{0, 0, 0}, {1, 1, 1}}});
    endless.count = ~0u;
    SHOW("an update of too many boxes", structure({endless}, {ALLOW_UPDATE, UPDATE}));
    SHOW("a word past the payload", pipeline("mov.b32 r, 4; call (r), _optix_get_payload, (4);"));
    SHOW("the address of a function", pipeline(".reg .b64 a; mov.u64 a, __raygen__a;"));
    SHOW("parameters in global memory", pipeline("", 1, ".global .b32 parameters;"));
    SHOW("an update of nothing", structure({triangles({CORNER})}, {ALLOW_UPDATE, UPDATE}));
    SHOW("a made-up child", structure({Instances{upload<Instance>({{{}, 0, 0, 255, 0, Traversable(nowhere)}}), 1, 0}}));
    SHOW("compacting what is no structure", api().compact(context(), nullptr, Traversable(upload(vector<char>(256))), allocate(4096), 4096, new Traversable));
    OPTIX(api().context_destroy(context()));
    SHOW("a pipeline of a destroyed context", api().launch(it.handle, nullptr, nullptr, 0, &it.table, 1, 1, 1));
}

static void refusals() {
    void *table[64];
    Pipeline it = linked();
    SHOW("ABI 55", query(55, table, 304));
    SHOW("OptiX-IR", module("\xed\x43\x4e\x7f and so on"));
    SHOW("_optix_throw_exception_0", pipeline("call _optix_throw_exception_0, (r);"));
    SHOW("exception programs", group({EXCEPTION}));
    SHOW("relocation", api().relocation[0](context(), 0, table));
    SHOW("temporal", api().denoiser_create(context(), 0x2325, &PLAIN, table));
    Input spheres = Instances{};
    spheres.type = 0x2146;
    SHOW("spheres", structure({spheres}));
}

// The older table lacks two functions before these, and two after.
static void old_abi() {
    void *table[48];
    OPTIX(query(87, table, sizeof table));
    Pipeline it = linked();
    Pipeline::Record record;
    OPTIX(decltype(api().pack_header)(table[38])(it.groups[0], record.header));
    it.table.ray_generation = upload(vector{record});
    OPTIX(decltype(api().launch)(table[39])(it.handle, nullptr, nullptr, 0, &it.table, 1, 1, 1));
    CUDA(cudaDeviceSynchronize());
    EXPECT(table[40] == (void *)api().denoiser_create, "the denoiser is in the wrong place");
}

// Both would define the variable, if they were two.
static void same_text_twice() {
    Pipeline first(EMPTY + ".visible .global .b32 counter;", {}), second(EMPTY + ".visible .global .b32 counter;", {});
    first.add({RAY_GENERATION, 0, {first.entry("__raygen__a")}});
    first.add({MISS, 0, {second.entry("__miss__a")}});
    first.link(1);
}

// A ray generation record whose program is not the pipeline's.
static void foreign_record() {
    Pipeline it = linked();
    it.table.ray_generation = it.table.miss.base;
    OPTIX(api().launch(it.handle, nullptr, nullptr, 0, &it.table, 1, 1, 1));
    EXPECT(cudaDeviceSynchronize() == cudaErrorAssert, "the launch has not failed");
}

int main(int, char **arguments) {
    std::map<string, void (*)()> parts = {{"mistakes", mistakes}, {"dangling", dangling}, {"refusals", refusals}, {"old_abi", old_abi}, {"same_text_twice", same_text_twice}, {"foreign_record", foreign_record}};
    parts.at(arguments[1])();
}
