import pytest
from builders import kernel_csv

from analysis import InputError, load
from analysis.kernels.names import match_key, short_name
from analysis.kernels.rules import Classifier


@pytest.mark.parametrize(
    ("name", "category", "tensor_core"),
    [
        ("maxwell_scudnn_128x64_relu_small_nn", "convolution", False),
        ("volta_fp16_sgemm_fp16_128x32_nn", "matmul", False),
        ("volta_h884gemm_128x128_ldg8_nn", "matmul", True),
        ("sm80_xmma_fprop_implicit_gemm_tf32f32_tf32f32_f32_nhwc_tensor16x8x8", "convolution", True),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize32x32x8_stage3_ffma_aligna4", "matmul", False),
        ("void cutlass::Kernel<cutlass_80_simt_sgemm_64x64_8x5_nn_align1>(Params)", "matmul", False),
        ("void cutlass__5x_cudnn::Kernel<cutlass_tensorop_f16_s16816dgrad_optimized>(Params)", "convolution", True),
        ("cutlass3x_sm100_tensorop_s256x256x16gemm_bf16_bf16_f32", "matmul", True),
        ("nvjet_sm100_tst_128x256_64x6_2x1_2cta_v_bz_TNT", "matmul", True),
        ("void flash_fwd_kernel<Flash_fwd_kernel_traits<64, cutlass::half_t>>(Params)", "attention", True),
        ("fmha_cutlassF_f32_aligned_64x64_rf_sm50(Params)", "attention", False),
        ("void vllm::paged_attention_v1_kernel<unsigned short, 128>(float*)", "attention", None),
        ("Cijk_Ailk_Bljk_HHS_BH_MT128x128x32_MI32x32x8x1_SE", "matmul", True),
        ("Cijk_Ailk_Bljk_SB_MT64x64x8_SE_K1", "matmul", False),
        ("fused_moe_kernel", "matmul", None),
        ("gptq_marlin_repack_kernel", "layout", False),
        ("triton_poi_fused_convolution_relu_3", "elementwise", False),
        ("triton_per_fused_native_layer_norm_0", "normalization", False),
        ("ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevComm*)", "communication", False),
        ("void at::native::max_pool_forward_nchw<float>(int)", "pooling", False),
        ("_ZN2at6native13reduce_kernelILi512EEEvi", "reduction", False),
        ("AddV2_GPU_DT_FLOAT_DT_FLOAT_kernel", "elementwise", False),
        ("attention/ampere_sgemm_128x64_nn", "matmul", False),
        ("calculate_temp(int, float*)", "other", None),
        ("void convert<gemm_traits>(float*)", "other", None),
    ],
)
def test_categories(name, category, tensor_core):
    traits = Classifier()(name)
    assert (traits.category, traits.tensor_core, bool(traits.rule)) == (category, tensor_core, category != "other")


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("void ns::(anonymous namespace)::blur<float, 3>(float*)", "blur"),
        (
            "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<int>>(int)",
            "vectorized_elementwise_kernel<FillFunctor>",
        ),
        ("void cutlass::Kernel2<cutlass_80_simt_sgemm>(Params)", "cutlass_80_simt_sgemm"),
        ("void lib::kernels::expandI...", "kernels::expandI..."),
    ],
)
def test_short_names(name, short):
    assert short_name(name) == short


@pytest.mark.parametrize(
    "spellings",
    [
        ["_Z4blurIfLi3ELb1EEvPf", "void blur<float, int=3, bool=1>(float*)", "void blur<float, (int)3, (bool)1>(T1 *)"],
        ["void _GLOBAL__N__54_tmpxft_0001_a33::soft<4u>(int)", "void (anonymous namespace)::soft<4>(int)"],
        ["triton_poi_fused_add_relu_3", "triton_poi_fused_add_relu_17"],
        ["relax.kd", "relax(double*) [clone .kd]"],
    ],
)
def test_spellings_of_one_kernel_match(spellings):
    assert len(set(map(match_key, spellings))) == 1


@pytest.mark.parametrize(
    "names",
    [("k<float>(int)", "k<half>(int)"), ("sgemm_64", "sgemm_128"), ("triton_poi_fused_2", "triton_poi_fused_3")],
)
def test_different_kernels_do_not(names):
    assert len(set(map(match_key, names))) == 2


def test_user_rules_come_first(write):
    rules = write(
        "r.toml", """rules = [{ name = "mine", function = 'temp|sgemm', category = "pooling", tensor_core = true }]"""
    )
    kernels = load(write("k", kernel_csv({"calculate_temp": (1, 9), "sgemm": (1, 5)})), rules=rules).kernels
    assert kernels[["category", "tensor_core", "rule"]].to_numpy().tolist() == [["pooling", True, "mine"]] * 2


@pytest.mark.parametrize(
    "rule", ["function = '('", "function = 'a', category = 'fft'", "funktion = 'a'", "function = "]
)
def test_bad_rules(rule, write):
    with pytest.raises(InputError, match=r"r\.toml"):
        Classifier(write("r.toml", f"rules = [{{ name = 'x', {rule} }}]"))
