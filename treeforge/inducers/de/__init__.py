"""The two differential-evolution methods of Rivera-Lopez and Canul-Reich (2018)."""
