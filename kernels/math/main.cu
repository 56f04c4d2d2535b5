// Runs the device math functions, cuRAND's distributions and CUB's reductions over fixed inputs.
#include "math.cuh"

int main() {
  survey_functions();
  survey_reductions();
}
