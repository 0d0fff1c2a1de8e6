# The balancers and ENN's k, for the separable network and its plain twin.
base: sepconv-pick
balance:
  method: [smoteenn, smotetomek, smote, class_weights, none]
  enn_k: [3, 5, 7]
model:
  architecture: [sepconv, plainconv]
