/* Classifies one penguin with the header from: treeforge export penguins.json -o penguins.h */
#include <math.h>
#include <stdio.h>

#include "penguins.h"

int main(void)
{
    float x[PENGUINS_N_FEATURES], probabilities[PENGUINS_N_CLASSES];
    x[PENGUINS_ISLAND] = PENGUINS_ISLAND_BISCOE;
    x[PENGUINS_BILL_LENGTH_MM] = 48.2f;
    x[PENGUINS_BILL_DEPTH_MM] = 14.6f;
    x[PENGUINS_FLIPPER_LENGTH_MM] = 219.0f;
    x[PENGUINS_BODY_MASS_G] = 5200.0f;
    x[PENGUINS_SEX] = NAN; /* not known */

    int species = penguins_predict(x);
    penguins_predict_proba(x, probabilities);
    printf("%s %.2f\n", penguins_class_names[species], probabilities[species]);
    return 0;
}
