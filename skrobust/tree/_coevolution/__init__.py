"""The game between a population of trees and a population of perturbations."""
