named:
	nvcc -gencode arch=compute_10,code=sm_10 -c twice.cu

unset:
	nvcc -gencode arch=compute_$(NUMBER),code=sm_$(NUMBER) -c twice.cu
